-- This month's units for each of its days, the reserve included.
create function usage_by_day(p_project uuid) returns json
language plpgsql as $$
declare
    v_now timestamptz := clock();
    v_days integer := (next_utc_month(v_now) at time zone 'UTC')::date - utc_month(v_now);
begin
    return json_build_object('now', v_now, 'units', array(
        with stripes as materialized (
            select (select units_by_day from usage where project_id = p_project and period = utc_month(v_now) and stripe = number
                    order by generation desc limit 1)
            from generate_series(0, 64) number)
        select coalesce(sum(units_by_day[day]), 0)
        from stripes, generate_series(1, v_days) day group by day order by day));
end $$;
