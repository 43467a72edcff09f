-- no-transaction

-- Every call reads its key, its project and its plan. Each key's row has a copy of the other two, so
-- that this is one row and no join. The triggers below write the copy, in the transaction that changes
-- a project or a plan, and nothing else does.

create or replace view fencepost.project_terms as
select project.id as project_id, project.deleted_at is null as project_exists,
       project.suspended_at is not null as project_is_suspended, project.token_floor,
       plan.monthly_units, plan.free_renewals, plan.calls_per_minute, plan.burst as burst_calls
from fencepost.projects project join fencepost.plans plan on plan.name = project.plan;

alter table fencepost.api_keys
    add column if not exists project_exists boolean, -- null until the copy is written, and the key is refused
    add column if not exists project_is_suspended boolean,
    add column if not exists token_floor bigint,
    add column if not exists monthly_units bigint,
    add column if not exists free_renewals boolean,
    add column if not exists calls_per_minute integer,
    add column if not exists burst_calls integer;

-- Whoever changes a project or makes a key holds the project's lock, so those copies take turns.
create or replace function fencepost.copy_terms() returns trigger
language plpgsql security definer set search_path = fencepost, pg_temp as $$
declare
    v_keys uuid[];
begin
    if tg_table_name = 'api_keys' then
        v_keys := array[new.id];
    elsif tg_table_name = 'projects' then
        v_keys := array(select id from api_keys where project_id = new.id);
    else
        -- Otherwise a project that is joining the plan, or a key that is being made, could keep the old terms.
        lock table projects in exclusive mode;
        v_keys := array(select api_key.id from api_keys api_key join projects project on project.id = project_id
                        where project.plan = new.name);
    end if;
    update api_keys
    set (project_exists, project_is_suspended, token_floor,
         monthly_units, free_renewals, calls_per_minute, burst_calls) = (
        select project_exists, project_is_suspended, token_floor,
               monthly_units, free_renewals, calls_per_minute, burst_calls
        from project_terms where project_id = api_keys.project_id)
    where id = any (v_keys);
    return null;
end $$;

create or replace trigger copy_terms after insert on fencepost.api_keys
for each row execute function fencepost.copy_terms();

create or replace trigger copy_terms after update on fencepost.projects
for each row when (old is distinct from new) execute function fencepost.copy_terms();

create or replace trigger copy_terms after update on fencepost.plans
for each row when (old is distinct from new) execute function fencepost.copy_terms();

update fencepost.api_keys
set (project_exists, project_is_suspended, token_floor,
     monthly_units, free_renewals, calls_per_minute, burst_calls) = (
    select project_exists, project_is_suspended, token_floor,
           monthly_units, free_renewals, calls_per_minute, burst_calls
    from fencepost.project_terms where project_id = api_keys.project_id)
where project_exists is null;

-- The rest lets the nodes notice lost commits and steps of the clock.

-- What the nodes have found. It has one row, which changes only when they find something.
create table if not exists fencepost.recovery (
    only_row boolean primary key default true check (only_row),

    -- The server that the nodes last checked in with. Each restart, promotion or restore gets a new epoch.
    epoch uuid,
    started_at timestamptz,
    table_oid bigint,
    origin text, -- the system, the database and this table
    timeline text, -- null if the server hides it
    opened_at timestamptz,
    -- The nodes that served before then, and have not yet said whether they miss a commit.
    awaited_nodes uuid[] not null default '{}',
    roll_call_until timestamptz,

    -- Each of these three pauses grants.
    doubt text check (doubt in ('timeline', 'origin')), -- which of the two has changed
    lost_at timestamptz, -- no forgotten grant or renewal is later than this
    paused_until timestamptz, -- the operator's own pause
    -- When the operator last replaced or ended the pause. Reports of an earlier loss are then ignored.
    overridden_at timestamptz,
    pause_number bigint not null default 0,
    longest_seconds integer, -- of all projects, to show when the pause ends
    token_floor bigint not null default 0,
    -- The project after which the audit trails have yet to be told of a change to the pause.
    unannounced_after uuid,
    is_announced boolean not null default false,

    -- The sum of all steps of the clock.
    stepped_micros bigint not null default 0,
    -- Leases from before `jumped_at` may have lost up to `jump` of their time.
    jumped_at timestamptz,
    jump interval
);

insert into fencepost.recovery default values on conflict do nothing;

-- A commit that its node may look for. Marks are never updated, since an open snapshot makes that slow.
create table if not exists fencepost.marks (
    node_id uuid not null,
    number bigint not null,
    written_at timestamptz not null,
    primary key (node_id, number)
);

-- The latest time by the database's clock that the node knows not to be the result of a jump.
alter table fencepost.nodes add column if not exists vouched_at timestamptz;

-- `seconds` has the longest TTL, plus lock delay, of `day` and of each of the 7 days before it.
-- `raised_on` is set for a day or two after the longest of them has risen.
-- `longest_at_pause` is what that was when the pause with this number began.
do $$ begin
    create type fencepost.recent_ttls as (
        day date, seconds integer[], raised_on date, pause_number bigint, longest_at_pause integer);
exception when duplicate_object then
end $$;

alter table fencepost.resources add column if not exists ttls fencepost.recent_ttls;

-- The last pause that the operator has ended for this project alone, or that began before the project.
alter table fencepost.projects add column if not exists ended_pause bigint not null default 0;

create table if not exists fencepost.project_ttls (
    project_id uuid primary key,
    ttls fencepost.recent_ttls
);

-- TTLs that a name's row may lack. Only a pause reads them, and sweeps delete them after a week.
create table if not exists fencepost.remembered_ttls (
    project_id uuid not null,
    resource text collate "C" not null, -- empty: every name of the project
    seconds integer not null,
    written_at timestamptz not null,
    primary key (project_id, resource)
);

create index if not exists remembered_ttls_written_at on fencepost.remembered_ttls (written_at);

-- Those of the stored leases go here, since writing them into the resources would hold up calls.
insert into fencepost.remembered_ttls
select used.project_id, used.resource, used.seconds + coalesce(resource.lock_delay_seconds, 0), now()
from (select project_id, resource, least(86400, max(greatest(
                 ttl_seconds, ceil(extract(epoch from expires_at - coalesce(last_renewed_at, granted_at)))))) as seconds
      from fencepost.leases where expires_at > now() - interval '7 days' group by project_id, resource) used
left join fencepost.resources resource on resource.project_id = used.project_id and resource.name = used.resource
on conflict do nothing;

insert into fencepost.project_ttls
select project_id, ((now() at time zone 'UTC')::date, array[max(seconds)], null, 0, null)::fencepost.recent_ttls
from fencepost.remembered_ttls group by project_id
on conflict do nothing;

-- The first key of this one's chain of rotations. Null if that is this key.
alter table fencepost.api_keys add column if not exists family uuid;

with recursive rotations as materialized (
    select (detail ->> 'key_id')::uuid as id, (detail ->> 'previous_key_id')::uuid as previous
    from fencepost.audit_entries where action = 'key.rotate'),
families as (
    select id, previous as family from rotations first where not exists (select from rotations where id = first.previous)
    union all
    select next.id, family from families join rotations next on next.previous = families.id)
update fencepost.api_keys set family = families.family from families where api_keys.id = families.id and api_keys.family is null;

-- `account_id` is the person behind a key: the one who made it, or who made the key that made it.
alter table fencepost.api_keys add column if not exists created_by jsonb, add column if not exists account_id uuid;

with recursive made as materialized (
    select (detail ->> 'key_id')::uuid as id, actor, actor ->> 'kind' as kind, (actor ->> 'id')::uuid as maker
    from fencepost.audit_entries where action in ('key.create', 'key.rotate')),
people as (
    select id, maker as account_id from made where kind = 'account'
    union all
    select made.id, account_id from people join made on made.maker = people.id)
update fencepost.api_keys set created_by = actor, account_id = people.account_id
from made left join people using (id) where api_keys.id = made.id and created_by is null;

-- The key that made this one. If that has been deleted to make room, the key that made that one.
alter table fencepost.api_keys add column if not exists parent_id uuid, add column if not exists last_used_at timestamptz;

update fencepost.api_keys set parent_id = (created_by ->> 'id')::uuid where created_by ->> 'kind' = 'key' and parent_id is null;

-- Set while the member may accept the project from its owner.
alter table fencepost.project_members add column if not exists offered_until timestamptz;

-- A customer of an earlier owner. It pays for no further period.
alter table fencepost.stripe_customers add column if not exists is_former boolean not null default false;

-- A run whose lease failed or expired, until a later lease of it is released or someone dismisses it.
create table if not exists fencepost.failures (
    project_id uuid not null,
    resource text collate "C" not null,
    run_id text collate "C" not null, -- empty: the run with no id
    token bigint not null,
    ended_at timestamptz not null,
    primary key (project_id, resource, run_id)
);

insert into fencepost.failures
select project_id, resource, coalesce(run_id, ''), token, ended_at from (
    select distinct on (project_id, resource, run_id) project_id, resource, run_id, token, ended_at, end_reason, outcome, taken_over_at
    from fencepost.leases where end_reason <> 'revoked' order by project_id, resource, run_id, token desc) latest
where outcome = 'failed' or (end_reason = 'expired' and (run_id is not null or taken_over_at is null))
on conflict do nothing;

-- From here on, last_failed_token is null unless a release of that name may have a failure to resolve.
update fencepost.resources resource set last_failed_token = failure.token
from fencepost.failures failure
where resource.project_id = failure.project_id and resource.name = failure.resource
  and failure.run_id <> '' and last_failed_token is null;

-- `attempts` counts the grants with unless_completed, and `attempt_token` is that of the last.
-- `max_attempts` is the limit of the last such caller that was granted or found the run exhausted.
alter table fencepost.progress
    add column if not exists attempts integer not null default 0,
    add column if not exists attempt_token bigint,
    add column if not exists max_attempts integer;

alter table fencepost.leases
    add column if not exists key_id uuid,
    add column if not exists attempt integer,
    -- Set if it was revoked with `immediate`, so that its holder may overlap with the next.
    add column if not exists is_evicted boolean;

-- The leases that expired, were revoked, failed or had a stale attempt. An index on the leases would slow every call.
create table if not exists fencepost.incidents (
    project_id uuid not null,
    resource text collate "C" not null,
    token bigint not null,
    position text collate "C" not null
);

alter table fencepost.incidents replica identity full;

-- Both conditions are always true. Each keeps the other index's statements away.
create unique index if not exists incidents_by_name on fencepost.incidents (project_id, resource, token) where resource is not null;

create index if not exists incidents_by_position on fencepost.incidents (project_id, position) where position is not null;

-- It sorts by the lease's end. Any reader gets it as a cursor, so it has neither the name nor the lease's id.
create or replace function fencepost.incident_position(p_ended_at timestamptz, p_token bigint, p_lease uuid) returns text
language sql stable as $$
    select lpad(to_hex((extract(epoch from p_ended_at) * 1000000)::bigint), 14, '0') || lpad(to_hex(p_token), 14, '0')
           || left(encode(sha256(uuid_send(p_lease)), 'hex'), 8)
$$;

-- For the leases that the earlier nodes end before migration 0010, which drops it.
create or replace function fencepost.copy_incident() returns trigger
language plpgsql security definer set search_path = fencepost, pg_temp as $$
begin
    insert into incidents values (new.project_id, new.resource, new.token, incident_position(new.ended_at, new.token, new.id))
    on conflict do nothing;
    return null;
end $$;

create or replace trigger copy_incident after update on fencepost.leases
for each row when (new.ended_at is not null and (new.end_reason <> 'released' or new.outcome = 'failed' or new.stale_attempts > 0))
execute function fencepost.copy_incident();

insert into fencepost.incidents
select project_id, resource, token, fencepost.incident_position(ended_at, token, id) from fencepost.leases
where ended_at is not null and (end_reason <> 'released' or outcome = 'failed' or stale_attempts > 0)
on conflict do nothing;

-- A project's counts are the sums of its rows. It has several, so that no call waits for one.
create table if not exists fencepost.incident_counts (
    project_id uuid not null,
    takeovers bigint not null,
    stale_attempts bigint not null
) with (fillfactor = 50);

alter table fencepost.incident_counts replica identity full;

create index if not exists incident_counts_by_project on fencepost.incident_counts (project_id);

-- What the nodes have reported of who spent the units. The totals in `usage` do not depend on it.
create table if not exists fencepost.usage_breakdown (
    project_id uuid not null,
    day date not null,
    key_id uuid not null, -- nil: the keys that found the day's rows used up
    call text collate "C" not null,
    status text collate "C" not null,
    key_name text,
    units bigint not null,
    primary key (project_id, day, key_id, call, status)
) with (fillfactor = 70);

-- An account is suspended while it has a reason.
alter table fencepost.accounts add column if not exists suspension_reason text;

-- The expression is that of mailbox().
create index concurrently if not exists accounts_suspended on fencepost.accounts (regexp_replace(email, '\+[^@]*@', '@'))
where suspension_reason is not null;

-- If so, resuming its owner's account resumes it too.
alter table fencepost.projects add column if not exists is_suspended_with_owner boolean not null default false;

-- Whether a lease on it has had paths. A search for a path looks only at these names.
alter table fencepost.resources add column if not exists is_tree boolean not null default false;

update fencepost.resources set is_tree = true
where not is_tree and (project_id, name) in (select project_id, resource from fencepost.leases where paths is not null);

-- Of the key that made the receipt. With null, it answers any key.
alter table fencepost.receipts add column if not exists key_family uuid;

-- Set in the receipt that a cancelled wait leaves.
alter table fencepost.receipts add column if not exists cancel_reason text;

-- The highest `supersede` number that the name has been granted. Only the run with no id has it.
alter table fencepost.progress add column if not exists supersede bigint;

-- While the name is frozen: `reason`, `at` and `by`.
alter table fencepost.resources add column if not exists frozen jsonb;

-- Migration 0010 drops the index that this replaces.
create index concurrently if not exists resources_with_rules on fencepost.resources (project_id, name)
where coalesce(pinned_capacity, max_hold_seconds, lock_delay_seconds) is not null or frozen is not null;

-- A table that is part of a publication cannot be deleted from without this or a primary key.
alter table fencepost.lease_ends replica identity full;

-- At most one row: the number that the keys which are made here carry.
create table if not exists fencepost.cell (number integer primary key check (number between 1 and 999));

-- It rises with the row's count, so that the newest version is the last in the index.
alter table fencepost.usage add column if not exists generation bigint not null default 0;

-- Migration 0010 puts these in the place of indexes that a statement could take for another.
create unique index concurrently if not exists usage_by_generation on fencepost.usage (project_id, period, stripe, generation);

create unique index concurrently if not exists leases_by_id on fencepost.leases (id);

create unique index concurrently if not exists api_keys_by_id on fencepost.api_keys (id);

create index concurrently if not exists api_keys_by_project on fencepost.api_keys (project_id);

create index concurrently if not exists project_owners_by_account on fencepost.project_owners (account_id);

create index concurrently if not exists project_members_by_account on fencepost.project_members (account_id);

create index concurrently if not exists stripe_customers_by_project on fencepost.stripe_customers (project_id);

-- The condition is always true, but only a statement that names a project implies it.
create unique index concurrently if not exists project_members_by_project on fencepost.project_members (project_id, account_id)
where project_id is not null;
