-- The operator's commands for plans and for the cell number.

create function list_plans() returns json
language sql @entry_point@ as $$
    select coalesce(json_agg(plan order by monthly_units, name collate "C"), '[]')
    from (select name, monthly_units, calls_per_minute, burst_calls as burst, free_renewals from plans) plan
$$;

create function set_plan(
    p_name text, p_monthly_units bigint, p_calls_per_minute integer, p_burst integer, p_free_renewals boolean
) returns void
language sql @entry_point@ as $$
    insert into plans (name, monthly_units, calls_per_minute, burst_calls, free_renewals)
    values (p_name, p_monthly_units, p_calls_per_minute, p_burst, p_free_renewals)
    on conflict (name) do update
    set monthly_units = excluded.monthly_units, calls_per_minute = excluded.calls_per_minute,
        burst_calls = excluded.burst_calls, free_renewals = excluded.free_renewals
$$;

-- Sets the database's cell number, unless `p_number` is null. The number cannot change while an active key carries it,
-- since the proxy would send that key to another cell. Returns the number, and how many active keys do and do not carry
-- one.
create function set_cell(p_number integer) returns json
language plpgsql @entry_point@ as $$
declare
    v_numbered bigint;
    v_unnumbered bigint;
begin
    lock table cell in exclusive mode;
    -- The 13th digit of a UUID is its version, and only a numbered key's is 8.
    select count(*) filter (where substr(id::text, 15, 1) = '8'), count(*) filter (where substr(id::text, 15, 1) <> '8')
    into v_numbered, v_unnumbered from api_keys api_key where key_status(api_key, clock()) = 'ACTIVE' and project_exists;
    if p_number is not null and v_numbered = 0 then
        delete from cell;
        insert into cell values (p_number);
    end if;
    return json_build_object('cell', find_cell(), 'numbered_keys', v_numbered, 'unnumbered_keys', v_unnumbered);
end $$;
