-- no-transaction

-- Every call reads its key, its project and its plan. Each key's row has a copy of the other two, so
-- that this is one row and no join. The triggers below write the copy, in the transaction that changes
-- a project or a plan, and nothing else does.

create or replace view fencepost.project_terms as
select project.id as project_id, project.deleted_at is null as project_exists,
       project.suspended_at is not null as project_is_suspended, project.token_floor, project.paused_until,
       plan.monthly_units, plan.free_renewals, plan.calls_per_minute, plan.burst as burst_calls
from fencepost.projects project join fencepost.plans plan on plan.name = project.plan;

alter table fencepost.api_keys
    add column if not exists project_exists boolean, -- null until the copy is written, and the key is refused
    add column if not exists project_is_suspended boolean,
    add column if not exists token_floor bigint,
    add column if not exists paused_until timestamptz,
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
    set (project_exists, project_is_suspended, token_floor, paused_until,
         monthly_units, free_renewals, calls_per_minute, burst_calls) = (
        select project_exists, project_is_suspended, token_floor, paused_until,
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
set (project_exists, project_is_suspended, token_floor, paused_until,
     monthly_units, free_renewals, calls_per_minute, burst_calls) = (
    select project_exists, project_is_suspended, token_floor, paused_until,
           monthly_units, free_renewals, calls_per_minute, burst_calls
    from fencepost.project_terms where project_id = api_keys.project_id)
where project_exists is null;
