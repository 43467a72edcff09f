-- A key's row has a copy of its project's and its plan's terms.
create function standing_at(p_project uuid, p_key uuid, p_now timestamptz) returns setof standing
language sql stable as $$
    select project_id, p_now, case when project_is_suspended then 'suspended' end, role = 'admin', prefix, expires_at,
           token_floor, paused_until, monthly_units, free_renewals, calls_per_minute, burst_calls
    from api_keys
    where project_id = p_project and id = p_key and project_exists and revoked_at is null and (expires_at <= p_now) is not true
$$;

-- Reads the clock, and the standing at that time. A null key is the operator, or the project's owner.
create function read_standing(p_project uuid, p_key uuid) returns standing
language plpgsql as $$
declare
    v_now timestamptz := clock();
    caller standing;
begin
    if p_key is not null then
        select * into caller from standing_at(p_project, p_key, v_now);
    else
        select project.id, v_now, null, true, '', null, token_floor, paused_until,
               monthly_units, free_renewals, calls_per_minute, burst_calls
        into caller from projects project join plans plan on plan.name = project.plan
        where project.id = p_project and deleted_at is null;
    end if;
    if not found then
        caller.refusal := 'key';
    end if;
    return caller;
end $$;

create function refuse_caller(caller standing) returns reply
language plpgsql as $$
begin
    caller.monthly_units := null;
    if caller.refusal = 'suspended' then
        return refuse(caller, 'FORBIDDEN', 'this project is suspended; ask the operator of the service');
    end if;
    return refuse(caller, 'UNAUTHORIZED', 'the API key has expired or was revoked; use a current one');
end $$;
