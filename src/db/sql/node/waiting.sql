-- What a node runs on behalf of its waiting calls.

-- A node's poll for all of its waiters on one resource. It says whom to wake, and when the answer will change even if
-- no call arrives. It takes no lock and decides nothing.
create function peek_queue(p_project uuid, p_resource text) returns json
language plpgsql stable @entry_point@ as $$
declare
    caller standing := read_standing(p_project, null);
    res resources;
    slots occupancy;
    v_head bigint[];
    v_room_at timestamptz;
begin
    select * into res from resources where project_id = p_project and name = p_resource;
    slots := count_slots(res, caller);
    v_head := queue_head(res, slots);
    v_room_at := room_at(res, caller, slots);
    if has_path_waiters(res) then
        -- The end of any lease may let a waiter in. So may the departure of another waiter, for
        -- which no notification is sent.
        select least(v_room_at, caller.now + interval '700 milliseconds', min(slot_frees_at(lease, res, caller)))
        into v_room_at from leases lease
        where project_id = p_project and resource = p_resource and holds_slot
          and slot_frees_at(lease, res, caller) > caller.now;
    end if;
    return json_build_object(
        'waiters', due_waiters(res, caller, slots, v_head) || array(
            select seat_id from tickets where project_id = p_project and resource = p_resource and place = dismissed_place()),
        'available', has_turn(slots, v_head),
        'room_in_ms', ms_between(caller.now, v_room_at) + 1);
end $$;

-- A node's poll for all of its calls that wait for a change of one resource. If the version is no
-- longer `p_version`, it gives their answer, as an admin key sees it.
create function peek_status(p_project uuid, p_resource text, p_version text) returns json
language plpgsql stable @entry_point@ as $$
declare
    caller standing := read_standing(p_project, null);
    v_live record := read_version(p_project, p_resource, caller.now);
begin
    return json_build_object(
        'status', case when v_live.version <> p_version then status_json(caller, p_resource, 100, true, p_version) end,
        'expiry_in_ms', ms_between(caller.now, v_live.next_expiry) + 1);
end $$;

-- Keeps the places of waiters whose repeated requests a node has turned away, or has not been able to send yet. Each
-- place is kept for its `p_seconds` more. This changes nobody's turn, so it locks no resource.
create function keep_places(p_project uuid, p_resources text[], p_request_ids text[], p_seconds integer[]) returns void
language plpgsql @entry_point@ as $$
declare
    v_repeat record;
begin
    perform set_config('synchronous_commit', 'off', true);
    for v_repeat in
        select hash_claim(p_project, resource, request_id) as claim, clock_timestamp() + seconds(kept_for) as kept_until
        from unnest(p_resources, p_request_ids, p_seconds) repeats (resource, request_id, kept_for)
    loop
        -- A place that lapsed in the last 5 seconds is kept too, since the repeat reached the node before then.
        update tickets set kept_until = v_repeat.kept_until where ctid = any (array(
            select ctid from tickets
            where claim = v_repeat.claim and kept_until between clock_timestamp() - interval '5 seconds' and v_repeat.kept_until
            for update skip locked));
    end loop;
end $$;

-- Lets a node see whether notifications reach it.
create function test_notifications() returns void
language sql @entry_point@ as $$
    select set_config('synchronous_commit', 'off', true);
    select pg_notify('fencepost_test', '');
$$;
