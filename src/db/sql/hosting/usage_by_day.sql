-- A month's units for each day, and the `p_largest` combinations of key, call and status that spent the most. The node
-- has checked the month.
create function usage_by_day(p_project uuid, p_month text, p_largest integer) returns json
language plpgsql stable as $$
declare
    caller standing := read_standing(p_project, null);
    v_month date := utc_month(month_start(p_month, caller));
begin
    return (
        with days as materialized (select * from daily_units(p_project, v_month))
        select json_build_object(
            'now', caller.now, 'units', array(select units from days order by day),
            'months', array(select month_name(month::date)
                            from generate_series(utc_month(caller.now)::timestamp, oldest_month(caller.now), '-1 month') month),
            'largest', array(
                select json_build_object(
                    'key_id', nullif(key_id, nil_uuid()), 'key_name', key_name, 'call', call, 'status', status, 'units', units)
                from (select key_id, min(key_name) as key_name, call, status, sum(spent.units) as units
                      from days, day_breakdown(p_project, days.day, days.units) spent where p_largest > 0
                      group by key_id, call, status order by 5 desc, key_id, call, status limit p_largest) largest)));
end $$;
