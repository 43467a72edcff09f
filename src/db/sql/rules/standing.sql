-- The key, its project and the plan. A null key is the operator, or the project's owner.
create function standing_at(p_project uuid, p_key uuid, p_now timestamptz) returns setof standing
language sql stable as $$
    select project.id, p_now,
           case when p_key is not null
                     and (api_key.id is null or api_key.revoked_at is not null or api_key.expires_at <= p_now) then 'key'
                when p_key is not null and project.suspended_at is not null then 'suspended' end,
           p_key is null or api_key.role = 'admin', coalesce(api_key.prefix, ''), api_key.expires_at,
           project.token_floor, project.paused_until,
           plan.monthly_units, plan.free_renewals, plan.calls_per_minute, plan.burst_calls
    from projects project
    join plans plan on plan.name = project.plan
    left join api_keys api_key on api_key.project_id = project.id and api_key.id = p_key
    where project.id = p_project and project.deleted_at is null
$$;

-- Reads the clock, and the standing at that time.
create function read_standing(p_project uuid, p_key uuid) returns standing
language plpgsql as $$
declare
    v_now timestamptz := clock();
    caller standing;
begin
    select * into caller from standing_at(p_project, p_key, v_now);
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
