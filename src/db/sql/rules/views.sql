-- `p_paths` are those of the lease's paths that are to be shown.
create function holder_json(lease leases, caller standing, p_paths text[]) returns json
language sql stable as $$
    select json_build_object(
        'agent_id', lease.agent_id, 'fencing_token', lease.token::text, 'slot', shown_slot(lease.slot, lease.cover),
        'mode', lease.mode, 'paths', p_paths, 'run_id', lease.run_id, 'granted_at', lease.granted_at,
        'last_renewed_at', lease.last_renewed_at, 'expires_at', lease.expires_at, 'metadata', lease.metadata,
        'lease_id', case when caller.is_admin then lease.id end)
$$;

-- The most bytes that the lists in a status or a denial may take. The waiters and the ended leases each get a quarter
-- at most, and the holders get the rest.
create function status_bytes() returns integer
language sql immutable as $$ select 256 * 1024 $$;

-- With `p_asked`, this and blocked_page() list only the leases that are in that request's way.
create function holders_page(res resources, caller standing, p_limit integer, p_bytes integer, p_asked asked_cover default null)
returns page
language plpgsql stable as $$
declare
    v_rows refcursor;
begin
    open v_rows for
        select holder_json(lease, caller, paths), slot::text from leases lease
        where project_id = res.project_id and resource = res.name and holds_slot and end_reason is null and expires_at > caller.now
          and case when id not in (select unnest(p_asked.clear_of)) then is_in_the_way(cover, mode, p_asked.cover, p_asked.mode) end
        order by lease.slot;
    return take_page(v_rows, p_limit, p_bytes);
end $$;

create function blocked_page(
    res resources, caller standing, p_limit integer, p_bytes integer, p_asked asked_cover default null,
    p_except_agent_id text default null, p_after_slot bigint default -1
) returns page
language plpgsql stable as $$
declare
    v_rows refcursor;
begin
    open v_rows for
        select json_build_object(
                   'slot', shown_slot(lease.slot, lease.cover), 'agent_id', agent_id, 'reason', end_reason_at(lease, caller.now),
                   'available_at', slot_frees_at(lease, res, caller), 'paths', paths,
                   'lease_id', case when caller.is_admin then id end),
               slot::text
        from leases lease
        where project_id = res.project_id and resource = res.name and holds_slot and slot > p_after_slot
          and case when end_reason_at(lease, caller.now) is not null and slot_frees_at(lease, res, caller) > caller.now
                    and id not in (select unnest(p_asked.clear_of))
                   then is_in_the_way(cover, mode, p_asked.cover, p_asked.mode) end
          and (agent_id = p_except_agent_id) is not true
        order by lease.slot;
    return take_page(v_rows, p_limit, p_bytes);
end $$;

create function waiter_json(ticket present_tickets) returns json
language sql stable as $$
    select json_build_object(
        'waiter_id', ticket.waiter_id, 'agent_id', ticket.agent_id, 'queued_at', ticket.queued_at, 'priority', priority_at(ticket.place),
        'supersede', ticket.supersede, 'mode', ticket.mode, 'paths', ticket.paths, 'run_id', ticket.run_id, 'metadata', ticket.metadata)
$$;

create function waiters_page(res resources, p_limit integer, p_bytes integer) returns page
language plpgsql stable as $$
declare
    v_rows refcursor;
begin
    open v_rows for
        select distinct on (ticket.place) waiter_json(ticket), place::text
        from present_tickets ticket where project_id = res.project_id and resource = res.name order by ticket.place;
    return take_page(v_rows, p_limit, p_bytes);
end $$;

-- The names of the lists that were cut short; null if none was.
create function left_out(p_holders page, p_blocked page, p_waiters page default null) returns text[]
language sql immutable as $$
    select nullif(array_remove(array[case when p_holders.cut_after is not null then 'holders' end,
                                     case when p_blocked.cut_after is not null then 'blocked' end,
                                     case when p_waiters.cut_after is not null then 'waiters' end], null), '{}')
$$;

-- What a denial shows of the leases in its way.
create function obstacles(
    res resources, caller standing, p_has_blocked boolean, p_asked asked_cover,
    out holders json, out blocked json, out left_out text[]
)
language plpgsql stable as $$
declare
    v_blocked page := case when p_has_blocked then blocked_page(res, caller, 10, status_bytes() / 4, p_asked) else empty_page() end;
    v_holders page := holders_page(res, caller, 10, status_bytes() - v_blocked.bytes, p_asked);
begin
    holders := v_holders.entries;
    blocked := v_blocked.entries;
    left_out := left_out(v_holders, v_blocked);
end $$;

-- The version consists of the last token, the revision and the number of live leases. Between two grants that number
-- can only fall, so every grant and every end changes the version without an extra write.
create function read_version(
    p_project uuid, p_name text, p_now timestamptz,
    out version text, out active integer, out next_expiry timestamptz, out are_all_shared boolean
)
language plpgsql stable as $$
begin
    select coalesce((select to_hex(last_token) || '-' || to_hex(revision) from resources
                     where project_id = p_project and name = p_name), '0-0') || '-' || to_hex(count(*)),
           count(*), min(expires_at), bool_and(mode = 'shared')
    into version, active, next_expiry, are_all_shared
    from leases
    where project_id = p_project and resource = p_name and holds_slot and end_reason is null and expires_at > p_now;
end $$;

-- Stable, so that all of it comes from one snapshot. Shows up to `p_limit` holders and waiters.
-- `p_waited` and `p_changed_since` say what a wait was for.
create function status_json(
    caller standing, p_name text, p_limit integer, p_waited boolean default false,
    p_changed_since text default null, p_run_id text default null
) returns json
language plpgsql stable as $$
declare
    res resources;
    slots occupancy;
    v_head bigint[];
    v_live record := read_version(caller.project_id, p_name, caller.now);
    v_progress progress := find_progress(caller.project_id, p_name, p_run_id);
    v_queued integer := 0;
    v_holders page := empty_page();
    v_blocked page := empty_page();
    v_waiters page := empty_page();
    v_in_use boolean;
    v_is_overdue boolean := is_overdue(caller, p_name);
begin
    select * into res from resources where project_id = caller.project_id and name = p_name;
    slots := count_slots(res, caller);
    v_head := queue_head(res, slots);
    if cardinality(v_head) > 0 then
        select count(distinct place) into v_queued
        from present_tickets where project_id = caller.project_id and resource = p_name;
        v_waiters := waiters_page(res, p_limit, status_bytes() / 4);
    end if;
    if slots.has_blocked then
        v_blocked := blocked_page(res, caller, p_limit, status_bytes() / 4);
    end if;
    if v_live.active > 0 then
        v_holders := holders_page(res, caller, p_limit, status_bytes() - v_waiters.bytes - v_blocked.bytes);
    end if;
    v_in_use := slots.taken > 0 or cardinality(v_head) > 0;
    return json_build_object(
        'resource', p_name,
        'status', case when has_turn(slots, v_head) then 'AVAILABLE' else 'BUSY' end,
        'version', v_live.version,
        'active', v_live.active,
        'capacity', case when v_in_use then slots.capacity else res.pinned_capacity end,
        'mode', case when v_live.are_all_shared then 'shared'
                     when v_in_use and slots.capacity = 1 then res.mode
                     when v_in_use or res.pinned_capacity is not null then 'semaphore' end,
        'next_expiry', v_live.next_expiry,
        'holders', v_holders.entries,
        'blocked', v_blocked.entries,
        'pause', pause_json(slots.pause),
        'frozen', frozen_json(res, caller),
        'supersede', case when p_run_id is null then v_progress.supersede else granted_supersede(caller.project_id, p_name) end,
        'queued', v_queued,
        'waiters', v_waiters.entries,
        'left_out', left_out(v_holders, v_blocked, v_waiters),
        'completed_at', v_progress.completed_at,
        'attempts', coalesce(v_progress.attempts, 0),
        'exhausted', is_exhausted(v_progress, v_progress.max_attempts, caller.now),
        'checkpoint', case when v_progress.checkpoint_token is not null then json_build_object(
            'fencing_token', v_progress.checkpoint_token::text, 'saved_at', v_progress.saved_at) end,
        'last', last_lease_json(res, caller.now),
        'last_completed_at', res.last_completed_at,
        'overdue', v_is_overdue,
        'overdue_cause', case when v_is_overdue then overdue_cause(res, caller.now) end,
        'timed_out', case when p_waited then coalesce(v_live.version = p_changed_since, not has_turn(slots, v_head)) end);
end $$;

-- `p_named`: the caller asked for this lease by its id, not for a list.
create function lease_json(lease leases, caller standing, p_named boolean) returns json
language sql stable as $$
    select json_build_object(
        'status', upper(coalesce(end_reason_at(lease, caller.now), 'active') collate "C"),
        'lease_id', case when p_named or caller.is_admin then lease.id end,
        'resource', lease.resource, 'agent_id', lease.agent_id, 'fencing_token', lease.token::text,
        'slot', shown_slot(lease.slot, lease.cover), 'mode', lease.mode, 'capacity', lease.capacity, 'paths', lease.paths,
        'run_id', lease.run_id, 'attempt', lease.attempt, 'ttl_seconds', lease.ttl_seconds,
        'key_id', case when caller.is_admin then lease.key_id end,
        'metadata', lease.metadata, 'process_session_id', lease.process_session_id,
        'granted_at', lease.granted_at, 'expires_at', lease.expires_at,
        'renewals', lease.renewals, 'last_renewed_at', lease.last_renewed_at,
        'ended_at', coalesce(lease.ended_at, case when lease.expires_at <= caller.now then lease.expires_at end),
        'reason', end_reason_at(lease, caller.now), 'revoke_reason', lease.revoke_reason,
        'revoked_by', case when caller.is_admin then lease.revoked_by end,
        'outcome', lease.outcome, 'result', case when p_named then lease.result end, 'failure', lease.failure,
        'stale_attempts', lease.stale_attempts,
        'recent_stale_attempts', coalesce(to_json(lease.recent_stale_attempts), '[]'),
        'takeover_ms', case when lease.taken_over_at is not null and lease.cover is null
                            then greatest(ms_between(lease.ended_at, lease.taken_over_at), 0) end)
$$;

create function policy_json(res resources, p_name text) returns json
language sql stable as $$
    select json_build_object('resource', p_name, 'capacity', res.pinned_capacity,
                             'max_hold_seconds', res.max_hold_seconds, 'lock_delay_seconds', res.lock_delay_seconds,
                             'expect_every_seconds', expected_every(res.project_id, p_name))
$$;
