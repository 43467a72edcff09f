-- All that a resource's page shows, from one snapshot. Stale attempts and the last takeover are
-- looked for among its last 1,000 leases, and `has_older_leases` says whether it has more.
create function inspect_resource(
    p_project uuid, p_name text, p_below_token bigint, p_limit integer, p_after_slot integer default null
) returns json
language plpgsql @entry_point@ as $$
declare
    caller standing := read_standing(p_project, null);
    -- Where leases can overlap, the page's timeline has several lanes, and needs more leases to fill them.
    v_limit integer := p_limit * coalesce((
        select case when cover is not null then 3 else least(4, capacity) end from leases
        where project_id = p_project and resource = p_name and token > 0 order by token desc limit 1), 1);
begin
    return (
        with recent as materialized (
            select lease, lease.token, lease.slot, lease.taken_over_at, last_stale_attempt_at(lease) as stale_at
            from leases lease
            where lease.project_id = p_project and lease.resource = p_name and lease.token > 0 -- for leases_history
            order by lease.token desc limit 1000),
        occupants as materialized (
            select lease, lease.slot, lease.expires_at, end_reason_at(lease, caller.now) is null as is_live
            from leases lease where lease.project_id = p_project and lease.resource = p_name and lease.holds_slot)
        select json_build_object(
            'now', caller.now,
            'status', status_json(caller, p_name, 2),
            'policy', policy_json(res, p_name),
            'due_at', (select due_at from expectations where project_id = p_project and resource = p_name),
            'progress', run_facts(caller, p_name, (select (lease).run_id from recent order by token desc limit 1)),
            'runs', array(
                select attempt_json(caller, lease) from (select lease from recent order by token desc limit 7) newest),
            'failures', failures_json(caller, p_name),
            'queue', queue_json(caller, p_name, null),
            'is_tree', coalesce(res.is_tree, false),
            'holders', holder_entries(res, caller, p_after_slot),
            'next_to_expire', (
                select lease_json(lease, caller, false)
                from (select lease from occupants where is_live order by expires_at limit 1) soonest),
            'blocked', json_build_object(
                'count', (select count(*) from occupants where not is_live and slot_frees_at(lease, res, caller) > caller.now),
                'first', blocked_entries(res, caller)),
            'history', past_entries(res, caller, p_below_token, v_limit),
            'has_older_leases', exists (
                select from leases where project_id = p_project and resource = p_name
                  and token < (select min(token) from recent)),
            'stale_count', (select coalesce(sum((lease).stale_attempts), 0) from recent where stale_at is not null),
            'stale_leases', array(
                select lease_entry_json(lease, res, caller)
                from (select lease from recent where stale_at is not null order by stale_at desc limit 10) latest),
            'takeover', (
                select json_build_object('from', lease_entry_json(lost.lease, res, caller), 'to', successor)
                from (select * from recent where taken_over_at is not null and (lease).cover is null
                      order by taken_over_at desc limit 1) lost,
                lateral (select lease_entry_json(lease, res, caller) as successor from recent
                         where slot = lost.slot and token > lost.token order by token limit 1) next))
        from (select) one left join resources res on res.project_id = p_project and res.name = p_name);
end $$;

-- The most bytes that one table on a page of the console may take.
create function table_bytes() returns integer
language sql immutable as $$ select 128 * 1024 $$;

create function holder_entries(res resources, caller standing, p_after_slot integer) returns json
language plpgsql stable as $$
declare
    v_rows refcursor;
begin
    open v_rows for
        select lease_entry_json(lease, res, caller), slot::text from leases lease
        where project_id = res.project_id and resource = res.name and holds_slot and slot > coalesce(p_after_slot, -1)
          and end_reason_at(lease, caller.now) is null
        order by lease.slot;
    return page_json('entries', v_rows, 50, table_bytes());
end $$;

create function blocked_entries(res resources, caller standing) returns json
language plpgsql stable as $$
declare
    v_rows refcursor;
begin
    open v_rows for
        select lease_entry_json(lease, res, caller), slot::text from leases lease
        where project_id = res.project_id and resource = res.name and holds_slot
          and end_reason_at(lease, caller.now) is not null and slot_frees_at(lease, res, caller) > caller.now
        order by slot_frees_at(lease, res, caller), lease.slot limit 50;
    return (take_page(v_rows, 50, table_bytes())).entries;
end $$;

create function past_entries(res resources, caller standing, p_below_token bigint, p_limit integer) returns json
language plpgsql stable as $$
declare
    v_rows refcursor;
begin
    open v_rows for
        select lease_entry_json(lease, res, caller), token::text from leases lease
        where project_id = res.project_id and resource = res.name and token < p_below_token order by lease.token desc;
    return page_json('entries', v_rows, p_limit, table_bytes());
end $$;

-- One lease, as a row of the tables on a resource's page.
create function lease_entry_json(lease leases, res resources, caller standing) returns json
language sql stable as $$
    select json_build_object(
        'lease', lease_json(lease, caller, false),
        'slot_free_at', case when lease.holds_slot then slot_frees_at(lease, res, caller) else slot_due_at(lease, res) end,
        'checkpointed_at', lease.checkpointed_at, 'checkpoint_sequence', lease.checkpoint_sequence)
$$;
