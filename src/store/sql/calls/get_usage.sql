create function get_usage(p_project uuid, p_key uuid) returns reply
language plpgsql as $$
declare
    s standing := read_standing(p_project, p_key);
begin
    if s.refusal is not null then
        return refuse_caller(s);
    end if;
    return answer(s, (
        select json_build_object(
            'plan', (select plan from projects where id = p_project),
            'period', to_char(s.now at time zone 'UTC', 'YYYY-MM'),
            'units_used', coalesce(sum(units), 0), 'units_limit', s.monthly_units,
            'reserve_used', coalesce(sum(reserve_units), 0), 'reserve_limit', reserve_limit(s),
            'resets_at', next_utc_month(s.now))
        from usage where project_id = p_project and period = utc_month(s.now)));
end $$;
