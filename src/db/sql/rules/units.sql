create function reserve_limit(caller standing) returns bigint
language sql immutable as $$ select (caller.monthly_units + 9) / 10 $$;

create function units_left(p_project uuid, p_now timestamptz, p_cap bigint) returns bigint
language plpgsql stable as $$
begin
    return (select greatest(p_cap - coalesce(sum(units), 0), 0)
            from usage where project_id = p_project and period = utc_month(p_now));
end $$;

-- A cap is exact because one row counts it. Without a cap, backends keep out of each other's way.
create function usage_stripe(p_cap bigint) returns integer
language sql stable as $$ select case when p_cap is null then 1 + pg_backend_pid() % 64 else 0 end $$;

-- Returns the units left, or 0 with no cap. Null, with nothing changed, if they do not fit or the
-- month has no row yet.
create function add_units(p_project uuid, p_now timestamptz, p_cap bigint, p_units integer) returns bigint
language plpgsql as $$
declare
    v_period date := utc_month(p_now);
    v_day integer := utc_day(p_now);
    v_allowance bigint;
    v_left bigint;
begin
    if p_cap is null then
        update usage set units = units + p_units, units_by_day[v_day] = units_by_day[v_day] + p_units
        where project_id = p_project and period = v_period and stripe = usage_stripe(null);
        return case when found then 0::bigint end;
    end if;
    -- Units spent this month on an uncapped plan count against the cap too.
    select p_cap - coalesce(sum(units), 0) into v_allowance
    from usage where project_id = p_project and period = v_period and stripe > 0;
    update usage set units = units + p_units, units_by_day[v_day] = units_by_day[v_day] + p_units
    where project_id = p_project and period = v_period and stripe = 0 and units + p_units <= v_allowance
    returning v_allowance - units into v_left;
    return v_left;
end $$;

-- Charges units, or returns false and changes nothing.
create function charge(caller standing, p_units integer, p_may_use_reserve boolean default false)
returns boolean
language plpgsql as $$
begin
    for attempt in 1..2 loop
        if add_units(caller.project_id, caller.now, caller.monthly_units, p_units) is not null then
            return true;
        end if;
        exit when attempt = 2;
        insert into usage (project_id, period, stripe)
        values (caller.project_id, utc_month(caller.now), usage_stripe(caller.monthly_units))
        on conflict do nothing;
    end loop;
    if not p_may_use_reserve then
        return false;
    end if;
    update usage
    set reserve_units = reserve_units + p_units,
        units_by_day[utc_day(caller.now)] = units_by_day[utc_day(caller.now)] + p_units
    where project_id = caller.project_id and period = utc_month(caller.now) and stripe = 0
      and reserve_units + p_units <= reserve_limit(caller);
    return found;
end $$;

-- A waiting call is charged when it is decided, but should not wait for a refusal.
create function quota_spent(caller standing) returns boolean
language sql as $$ select coalesce((answer(caller)).units_remaining = 0, false) $$;

create function refuse_over_quota(caller standing) returns reply
language sql as $$
    select refuse_with(caller, json_build_object(
        'status', 'QUOTA_EXCEEDED',
        'message', format('too few of this month''s %s units are left; wait for the next UTC month or change plan',
                          caller.monthly_units),
        'retry_after_seconds', ceil(extract(epoch from next_utc_month(caller.now) - caller.now))::bigint))
$$;
