create function set_plan(
    p_name text, p_monthly_units bigint, p_calls_per_minute integer, p_burst integer, p_free_renewals boolean
) returns void
language sql as $$
    insert into plans (name, monthly_units, calls_per_minute, burst_calls, free_renewals)
    values (p_name, p_monthly_units, p_calls_per_minute, p_burst, p_free_renewals)
    on conflict (name) do update
    set monthly_units = excluded.monthly_units, calls_per_minute = excluded.calls_per_minute,
        burst_calls = excluded.burst_calls, free_renewals = excluded.free_renewals
$$;
