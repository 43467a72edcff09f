-- no-transaction

-- Fills in what release 0.1.0 did not write, so that no query has to allow for its rows.

-- A revoked holder's first renewal is how it learns of the revoke, and is no incident.
update fencepost.resources resource set last_stale_at = incident.at
from (select project_id, resource as name,
             max((recent_stale_attempts[cardinality(recent_stale_attempts)] ->> 'at')::timestamptz) as at
      from fencepost.leases
      where stale_attempts > 1
         or stale_attempts = 1 and not (end_reason = 'revoked' and recent_stale_attempts[1] ->> 'call' = 'renew')
      group by project_id, resource) incident
where resource.project_id = incident.project_id and resource.name = incident.name
  and incident.at > coalesce(resource.last_stale_at, '-infinity');

update fencepost.resources resource set last_completed_at = completion.completed_at
from fencepost.completions completion
where resource.project_id = completion.project_id and resource.name = completion.resource
  and resource.last_completed_at is null;

-- It could make a member the owner, and leave the membership.
delete from fencepost.project_members member using fencepost.project_owners ownership
where member.project_id = ownership.project_id and member.account_id = ownership.account_id;

-- A warning that is still to be sent gets the fewest units that pass its mark.
update fencepost.outbox
set details = details || jsonb_build_object(
    'units_used', ceil((details ->> 'monthly_units')::numeric * (details ->> 'percent')::numeric / 100)::bigint,
    'free_renewals', exists (
        select from fencepost.projects project join fencepost.plans plan on plan.name = project.plan
        where project.id = (details ->> 'project_id')::uuid and plan.free_renewals))
where kind = 'quota' and not details ? 'units_used';

-- The rest is the slow part of migration 0010, during which no call is served. It runs here while
-- the earlier nodes serve, and leaves that one only the rows that they change in between.

-- The checkpoint and the completion of one run of a resource.
create table if not exists fencepost.progress (
    project_id uuid not null,
    resource text collate "C" not null,
    run_id text collate "C" not null, -- empty: the run with no id
    -- When it was last written, resumed from or refused a caller, to within a day.
    used_at timestamptz not null,
    checkpoint_token bigint,
    data json,
    saved_at timestamptz,
    completed_token bigint,
    agent_id text,
    result json,
    completed_at timestamptz,
    primary key (project_id, resource, run_id)
);

create index if not exists progress_used_at on fencepost.progress (used_at);

create table if not exists fencepost.changed_progress (
    project_id uuid not null,
    resource text collate "C" not null,
    run_id text collate "C" not null,
    primary key (project_id, resource, run_id)
);

-- It runs as the tables' owner, since the nodes' role may have no right to the new table.
create or replace function fencepost.note_changed_progress() returns trigger
language plpgsql security definer set search_path = fencepost, pg_temp as $$
declare
    v_run_id text := '';
begin
    if tg_table_name = 'runs' then
        v_run_id := coalesce(new.run_id, old.run_id);
    end if;
    insert into changed_progress
    values (coalesce(new.project_id, old.project_id), coalesce(new.resource, old.resource), v_run_id)
    on conflict do nothing;
    return null;
end $$;

create or replace trigger note_changed_progress after insert or update or delete on fencepost.checkpoints
for each row execute function fencepost.note_changed_progress();

create or replace trigger note_changed_progress after insert or update or delete on fencepost.completions
for each row execute function fencepost.note_changed_progress();

create or replace trigger note_changed_progress after insert or update or delete on fencepost.runs
for each row execute function fencepost.note_changed_progress();

-- The three earlier tables in the shape of the new one. They do not say when a row was last read.
create or replace view fencepost.earlier_progress as
select project_id, resource, run_id, now() as used_at, checkpoint_token, data, saved_at,
       completed_token, agent_id, result, completed_at
from fencepost.runs where checkpoint_token is not null or completed_token is not null
union all
select saved.project_id, saved.resource, '', now(), saved.token, saved.data, saved.saved_at,
       done.token, done.agent_id, done.result, done.completed_at
from fencepost.checkpoints saved left join fencepost.completions done using (project_id, resource)
union all
select project_id, resource, '', now(), null, null, null, token, agent_id, result, completed_at
from fencepost.completions done
where not exists (select from fencepost.checkpoints where project_id = done.project_id and resource = done.resource);

insert into fencepost.progress select * from fencepost.earlier_progress on conflict do nothing;

-- Shared leases were stored as exclusive. The earlier nodes rely on that only while one has its slot.
update fencepost.leases set mode = 'shared' where ctid = any (array(
    select ctid from fencepost.leases where shared and mode = 'exclusive' and not holds_slot for update skip locked));

create index concurrently if not exists leases_stored_as_exclusive on fencepost.leases (project_id)
where shared and mode = 'exclusive';

create index concurrently if not exists resources_unpinned on fencepost.resources (project_id)
where unpinned_token is not null;
