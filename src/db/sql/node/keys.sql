-- What a node reads to recognise keys, and what it reports about their use.

-- Null if the database has no number.
create function find_cell() returns integer
language sql @entry_point@ as $$ select number from cell $$;

-- What a node needs to recognise each of these keys, unless it is unknown or has ended. Each call reads
-- its key's standing again, in its own transaction.
create function find_keys(p_keys uuid[]) returns json
language plpgsql @entry_point@ as $$
begin
    return (
        select coalesce(json_object_agg(api_key.id, json_build_object(
            'project_id', api_key.project_id, 'role', api_key.role, 'prefix', api_key.prefix, 'secret_hash', api_key.secret_hash,
            'family', family_of(api_key), 'calls_per_minute', api_key.calls_per_minute, 'burst', api_key.burst_calls)), '{}')
        from api_keys api_key
        where api_key.id = any (p_keys) and key_status(api_key, clock()) = 'ACTIVE' and api_key.project_exists);
end $$;

-- What one key did since its node's last report. A line with no day stands for calls that cost nothing.
create type spending as (project_id uuid, key_id uuid, day date, call text, status text, units bigint, idle_ms bigint);

-- Adds a node's counts to the breakdown, and notes when each key was last used. A node that gets no answer
-- sends the same batch again.
create function record_spending(p_batch uuid, p_lines jsonb) returns void
language plpgsql @entry_point@ as $$
declare
    v_lines spending[] := array(select jsonb_populate_recordset(null::spending, p_lines));
    v_day record;
begin
    perform set_config('synchronous_commit', 'local', true);
    if throttle('spending ' || p_batch, 1, '24 hours') is not null then
        return;
    end if;
    -- In this order, so that two nodes cannot deadlock.
    for v_day in
        select project_id, day, array_agg(line) as lines from unnest(v_lines) line
        where day is not null and (select deleted_at is null from projects where id = line.project_id)
        group by project_id, day order by uuid_hash(project_id), day
    loop
        perform pg_advisory_xact_lock(1718644325, uuid_hash(v_day.project_id));
        perform add_spending(v_day.project_id, v_day.day, v_day.lines);
    end loop;
    -- It skips a key that is being changed, as that change may hold locks in another order.
    perform mark_key_used(key_id, date_trunc('minute', clock() - min(idle_ms) * interval '1 millisecond', 'UTC'))
    from unnest(v_lines) group by key_id;
end $$;

-- Once a day has 5,000 rows, the units of further keys are added up under the nil key.
create function add_spending(p_project uuid, p_day date, p_lines spending[]) returns void
language plpgsql as $$
declare
    line spending;
    v_rows bigint;
begin
    foreach line in array p_lines loop
        update usage_breakdown set units = units + line.units
        where project_id = p_project and day = p_day and key_id = line.key_id and call = line.call and status = line.status;
        continue when found;
        v_rows := coalesce(v_rows + 1, (select count(*) from usage_breakdown where project_id = p_project and day = p_day));
        if v_rows = 0 then
            -- A day's first row deletes up to 10,000 old rows, which is more than a day can add.
            delete from usage_breakdown where ctid = any (array(
                select ctid from usage_breakdown where project_id = p_project and day < oldest_month(clock()) limit 10000));
        elsif v_rows >= 5000 then
            line.key_id := nil_uuid();
        end if;
        insert into usage_breakdown as spent
        values (p_project, p_day, line.key_id, line.call, line.status, (select name from api_keys where id = line.key_id), line.units)
        on conflict (project_id, day, key_id, call, status) do update set units = spent.units + line.units;
    end loop;
end $$;

-- A later `last_used_at` is kept, unless it is in the future because the clock had jumped ahead.
create function mark_key_used(p_key uuid, p_minute timestamptz) returns void
language plpgsql as $$
begin
    update api_keys set last_used_at = p_minute
    where ctid = (select ctid from api_keys where id = p_key and (last_used_at between p_minute and clock()) is not true
                  for no key update skip locked);
end $$;
