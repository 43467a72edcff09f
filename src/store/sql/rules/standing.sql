-- At any other level, what is read after a lock wait would date from before it.
create function reads_committed() returns boolean
language sql stable as $$ select current_setting('transaction_isolation') = 'read committed' $$;

-- The key, its project and the plan. A null key is the operator, or the project's owner.
create function standing_at(p_project uuid, p_key uuid, p_now timestamptz) returns setof standing
language sql stable as $$
    select p.id, p_now,
           case when p_key is not null
                     and (k.id is null or k.revoked_at is not null or k.expires_at <= p_now) then 'key'
                when p_key is not null and p.suspended_at is not null then 'suspended' end,
           p_key is null or k.role = 'admin', coalesce(k.prefix, ''), k.expires_at,
           p.token_floor, p.paused_until,
           n.monthly_units, n.free_renewals, n.calls_per_minute, n.burst
    from projects p
    join plans n on n.name = p.plan
    left join api_keys k on k.project_id = p.id and k.id = p_key
    where p.id = p_project and p.deleted_at is null
$$;

-- Reads the clock, and the standing at that time.
create function read_standing(p_project uuid, p_key uuid) returns standing
language plpgsql as $$
declare
    v_now timestamptz := clock();
    s standing;
begin
    if not reads_committed() then
        raise exception 'fencepost needs default_transaction_isolation = ''read committed''';
    end if;
    select * into s from standing_at(p_project, p_key, v_now);
    if not found then
        s.refusal := 'key';
    end if;
    return s;
end $$;

create function refuse_caller(s standing) returns reply
language plpgsql as $$
begin
    s.monthly_units := null;
    if s.refusal = 'suspended' then
        return refuse(s, 'FORBIDDEN', 'this project is suspended; ask the operator of the service');
    end if;
    return refuse(s, 'UNAUTHORIZED', 'the API key has expired or was revoked; use a current one');
end $$;
