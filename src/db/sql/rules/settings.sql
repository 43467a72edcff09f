-- Makes this transaction's commit wait for the disk and for any synchronous standby, whatever the
-- database's default is or becomes. It is set each time, since a pooler may not keep a session's settings.
-- A wait for the standby that is cancelled shows only as a warning, so the node must be sent warnings.
create function commit_durably() returns text
language sql as $$
    select set_config('synchronous_commit',
                      case current_setting('synchronous_commit') when 'remote_apply' then 'remote_apply' else 'on' end,
                      true)
        || set_config('client_min_messages', 'warning', true)
$$;

-- A plan is made once for each connection, from statistics that may be missing or old. So the planner is given no
-- choice: each statement can reach a table through one index only. Wrap a condition in this function if it would suit a
-- second index. The planner then cannot use an index for it.
create function unindexed(p_condition boolean) returns boolean
language sql immutable as $$ select case when p_condition then true else false end $$;

-- The settings under which calls run, in the order that the two functions below use. They turn off sequential and
-- bitmap scans, so that each statement uses its index.
create function call_settings() returns text[]
language sql immutable as $$ select array['@schema@, fencepost, pg_temp', 'force_generic_plan', 'off', 'off', 'off'] $$;

create function current_call_settings() returns text[]
language sql as $$
    select array[current_setting('search_path'), current_setting('plan_cache_mode'),
                 current_setting('enable_seqscan'), current_setting('enable_bitmapscan'), current_setting('jit')]
$$;

create function use_call_settings(p_values text[]) returns text
language plpgsql as $$
begin
    return set_config('search_path', p_values[1], false) || set_config('plan_cache_mode', p_values[2], false)
        || set_config('enable_seqscan', p_values[3], false) || set_config('enable_bitmapscan', p_values[4], false)
        || set_config('jit', p_values[5], false);
end $$;
