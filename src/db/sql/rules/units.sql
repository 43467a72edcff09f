create function reserve_limit(caller standing) returns bigint
language sql immutable as $$ select (caller.monthly_units + 9) / 10 $$;

-- A capped project counts in one row, so that the cap is exact. Other projects use 64 rows, so that
-- backends rarely wait for each other.
create function usage_stripe(p_cap bigint) returns integer
language sql stable as $$ select case when p_cap is null then 1 + pg_backend_pid() % 64 else 0 end $$;

-- While a snapshot is open, as during a dump, Postgres keeps every old version of a row. So a usage row's key ends in a
-- number that rises with its count, and statements read the index from the highest number. They then pass at most 64
-- old versions.
create function usage_generation(p_units bigint) returns bigint
language sql immutable as $$ select p_units / 64 $$;

-- The month's totals, from this stripe up. It skips from stripe to stripe, past their old versions.
create function sum_usage(
    p_project uuid, p_now timestamptz, p_lowest_stripe integer default 0, out units bigint, out reserve_units bigint
)
language plpgsql stable as $$
declare
    v_period date := utc_month(p_now);
    v_stripe integer := 65;
    v_units bigint;
    v_reserve_units bigint;
begin
    units := 0;
    reserve_units := 0;
    while v_stripe > p_lowest_stripe loop
        select stripe, used.units, used.reserve_units into v_stripe, v_units, v_reserve_units from usage used
        where project_id = p_project and period = v_period and stripe >= p_lowest_stripe and stripe < v_stripe
        order by stripe desc, generation desc limit 1;
        exit when not found;
        units := units + v_units;
        reserve_units := reserve_units + v_reserve_units;
    end loop;
end $$;

create function units_left(p_project uuid, p_now timestamptz, p_cap bigint) returns bigint
language sql stable as $$ select greatest(p_cap - (sum_usage(p_project, p_now)).units, 0) $$;

-- Adds the units, and returns how many are left, or 0 with no cap. It changes nothing and returns null if the units do
-- not fit, the month has no row yet, or another call has just changed the row. Under lock_usage() only the first can
-- happen.
create function add_units(p_project uuid, p_now timestamptz, p_cap bigint, p_units integer) returns bigint
language plpgsql as $$
declare
    v_period date := utc_month(p_now);
    v_day integer := utc_day(p_now);
    v_allowance bigint;
    v_left bigint;
begin
    if p_cap is null then
        -- An update by row id is cheaper. It misses if another call changes the row meanwhile,
        -- which is rare for a stripe.
        update usage
        set units = units + p_units, units_by_day[v_day] = units_by_day[v_day] + p_units, generation = usage_generation(units)
        where ctid = (select ctid from usage where project_id = p_project and period = v_period and stripe = usage_stripe(null)
                      order by generation desc limit 1);
        return case when found then 0::bigint end;
    end if;
    -- Units spent this month on an uncapped plan count against the cap too.
    v_allowance := p_cap - (sum_usage(p_project, p_now, 1)).units;
    update usage
    set units = units + p_units, units_by_day[v_day] = units_by_day[v_day] + p_units,
        generation = usage_generation(units + reserve_units)
    where project_id = p_project and period = v_period and stripe = 0 and units + p_units <= v_allowance
      and generation = (select generation from usage where project_id = p_project and period = v_period and stripe = 0
                        order by generation desc limit 1)
    returning v_allowance - units into v_left;
    return v_left;
end $$;

-- Locks the caller's usage row, making it if need be.
create function lock_usage(caller standing) returns usage
language plpgsql as $$
declare
    v_row usage;
begin
    for attempt in 1..2 loop
        select * into v_row from usage
        where project_id = caller.project_id and period = utc_month(caller.now) and stripe = usage_stripe(caller.monthly_units)
        order by generation desc limit 1 for update;
        if found then
            return v_row;
        end if;
        -- The primary key would allow a second row once the first row's generation has risen, so
        -- calls that insert take turns.
        perform pg_advisory_xact_lock(1718644324, uuid_hash(caller.project_id));
    end loop;
    insert into usage (project_id, period, stripe)
    values (caller.project_id, utc_month(caller.now), usage_stripe(caller.monthly_units)) returning * into v_row;
    return v_row;
end $$;

-- Returns the caller with `units_charged` set, which answer() copies to the reply. If the units do not fit,
-- `units_charged` is null and nothing has changed.
create function charge(caller standing, p_units integer, p_may_use_reserve boolean default false) returns standing
language plpgsql as $$
begin
    if add_units(caller.project_id, caller.now, caller.monthly_units, p_units) is not null
       or charge_under_lock(caller, p_units, p_may_use_reserve) then
        caller.units_charged := p_units;
    end if;
    return caller;
end $$;

create function charge_under_lock(caller standing, p_units integer, p_may_use_reserve boolean) returns boolean
language plpgsql as $$
declare
    v_row usage;
begin
    if not p_may_use_reserve and lacks_units(caller, p_units) then
        return false;
    end if;
    v_row := lock_usage(caller);
    if add_units(caller.project_id, caller.now, caller.monthly_units, p_units) is not null then
        return true;
    elsif not p_may_use_reserve then
        return false;
    end if;
    update usage
    set reserve_units = reserve_units + p_units,
        units_by_day[utc_day(caller.now)] = units_by_day[utc_day(caller.now)] + p_units,
        generation = usage_generation(units + reserve_units)
    where project_id = v_row.project_id and period = v_row.period and stripe = v_row.stripe and generation = v_row.generation
      and reserve_units + p_units <= reserve_limit(caller);
    return found;
end $$;

-- It charges nothing, so a call can ask before it works or waits.
create function lacks_units(caller standing, p_units integer) returns boolean
language sql as $$
    select caller.monthly_units is not null and units_left(caller.project_id, caller.now, caller.monthly_units) < p_units
$$;

create function refuse_over_quota(caller standing) returns reply
language sql as $$
    select refuse_with(caller, json_build_object(
        'status', 'QUOTA_EXCEEDED',
        'message', format('too few of this month''s %s units are left; wait for the next UTC month or change plan',
                          caller.monthly_units),
        'retry_after_seconds', ceil(extract(epoch from next_utc_month(caller.now) - caller.now))::bigint))
$$;
