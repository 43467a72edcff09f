-- A key's row has a copy of its project's and its plan's terms.
create function standing_at(p_project uuid, p_key uuid, p_now timestamptz)
returns table (refusal text, is_admin boolean, prefix text, key_expires_at timestamptz, token_floor bigint,
               monthly_units bigint, free_renewals boolean, calls_per_minute integer, burst integer)
language sql stable as $$
    select case when project_is_suspended then 'suspended' end, role = 'admin', prefix, expires_at,
           token_floor, monthly_units, free_renewals, calls_per_minute, burst_calls
    from api_keys
    where id = p_key and unindexed(project_id = p_project) and project_exists
      and revoked_at is null and (expires_at <= p_now) is not true
$$;

create function read_standing(call call) returns standing
language sql as $$ select read_standing(call.project_id, call.key_id, call.expected_time) $$;

-- Reads the clock, and the standing at that time. A null key is the operator, or the project's owner.
--
-- The clock is read once, and after the statement's snapshot is taken. Otherwise a call could read the time during a
-- jump, and then read a `recovery` row which says that the jump has been corrected.
create function read_standing(p_project uuid, p_key uuid, p_expected_time timestamptz default null) returns standing
language plpgsql as $$
declare
    caller standing;
begin
    if p_key is not null then
        select p_project, now, refusal, is_admin, prefix, key_expires_at, greatest(terms.token_floor, state.token_floor),
               monthly_units, free_renewals, calls_per_minute, burst, may_pause(state), null, jumped_at, jump
        into caller from (select clock() as now) reading, standing_at(p_project, p_key, now) terms, recovery state;
    else
        select project.id, clock(), null, true, '', null, greatest(project.token_floor, state.token_floor),
               monthly_units, free_renewals, calls_per_minute, burst_calls, may_pause(state), null, jumped_at, jump
        into caller from projects project join plans plan on plan.name = project.plan, recovery state
        where project.id = p_project and deleted_at is null;
    end if;
    caller.clock_lead := clock_lead(caller.now, p_expected_time);
    if not found then
        caller.refusal := 'key';
    end if;
    return caller;
end $$;

create function refuse_suspended(caller standing) returns reply
language sql as $$ select refuse(caller, 'FORBIDDEN', 'this project is suspended; ask the operator of the service') $$;

create function refuse_caller(caller standing) returns reply
language plpgsql as $$
begin
    caller.monthly_units := null;
    if caller.refusal = 'suspended' then
        return refuse_suspended(caller);
    end if;
    return refuse(caller, 'UNAUTHORIZED', 'the API key has expired or was revoked; use a current one');
end $$;
