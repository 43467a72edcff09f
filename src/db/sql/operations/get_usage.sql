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
            'units_used', coalesce(sum(units), 0), 'units_limit', caller.monthly_units,
            'reserve_used', coalesce(sum(reserve_units), 0), 'reserve_limit', reserve_limit(caller),
            'resets_at', next_utc_month(caller.now))
        from usage where project_id = call.project_id and period = utc_month(caller.now)));
end $$;
