create function list_plans() returns json
language sql as $$
    select coalesce(json_agg(plan order by monthly_units, name collate "C"), '[]')
    from (select name, monthly_units, calls_per_minute, burst_calls as burst, free_renewals from plans) plan
$$;
