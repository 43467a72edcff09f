create function get_usage(call call) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer(caller, (
        select json_build_object(
            'plan', (select plan from projects where id = call.project_id),
            'period', to_char(caller.now at time zone 'UTC', 'YYYY-MM'),
            'units_used', units, 'units_limit', caller.monthly_units,
            'reserve_used', reserve_units, 'reserve_limit', reserve_limit(caller),
            'resets_at', next_utc_month(caller.now))
        from sum_usage(call.project_id, caller.now)));
end $$;
