create function reserve_limit(s standing) returns bigint
language sql immutable as $$ select (s.monthly_units + 9) / 10 $$;

-- Charges units, or returns false and changes nothing. Takes the last lock of the order.
create function charge(s standing, p_units integer, p_may_use_reserve boolean default false)
returns boolean
language plpgsql as $$
declare
    v_period date := utc_month(s.now);
    v_day integer := extract(day from s.now at time zone 'UTC');
    -- A cap is exact because one row counts it. Without a cap, backends keep out of each other's way.
    v_stripe smallint := case when s.monthly_units is null then 1 + pg_backend_pid() % 64 else 0 end;
    v_allowance bigint;
begin
    if s.monthly_units is not null then
        -- Units spent this month on an uncapped plan count against the cap too.
        select s.monthly_units - coalesce(sum(units), 0) into v_allowance
        from usage where project_id = s.project_id and period = v_period and stripe > 0;
    end if;
    for attempt in 1..2 loop
        update usage set units = units + p_units, units_by_day[v_day] = units_by_day[v_day] + p_units
        where project_id = s.project_id and period = v_period and stripe = v_stripe
          and (v_allowance is null or units + p_units <= v_allowance);
        if found then
            return true;
        end if;
        exit when attempt = 2;
        insert into usage (project_id, period, stripe) values (s.project_id, v_period, v_stripe)
        on conflict do nothing;
    end loop;
    if not p_may_use_reserve then
        return false;
    end if;
    update usage
    set reserve_units = reserve_units + p_units, units_by_day[v_day] = units_by_day[v_day] + p_units
    where project_id = s.project_id and period = v_period and stripe = 0
      and reserve_units + p_units <= reserve_limit(s);
    return found;
end $$;

-- A waiting call is charged when it is decided, but should not wait for a refusal.
create function quota_spent(s standing) returns boolean
language sql as $$ select coalesce((answer(s, null)).units_remaining = 0, false) $$;

create function refuse_over_quota(s standing) returns reply
language sql as $$
    select refuse_with(s, json_build_object(
        'status', 'QUOTA_EXCEEDED',
        'message', format('too few of this month''s %s units are left; wait for the next UTC month or change plan',
                          s.monthly_units),
        'retry_after_seconds', ceil(extract(epoch from next_utc_month(s.now) - s.now))::bigint))
$$;
