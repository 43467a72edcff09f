-- Handles every case of an acquire. acquire() calls it when the fast path does not apply.
create function acquire_in_full(call call, request acquire_request) returns reply
language plpgsql as $$
declare
    v_asked asked_cover := case when request.paths is not null then compare_paths(call, request)
                                when request.mode = 'shared' then (cover_of(null), request.mode, '{}')::asked_cover end;
    res resources := lock_resource(call.project_id, request.resource);
    v_receipt receipts := find_receipt(call, id_in_queue(call, request.request_id));
    caller standing := read_standing(call);
    v_reply reply;
begin
    if caller.refusal is not null then
        v_reply := refuse_caller(caller);
    elsif v_receipt.request_id is null then
        v_reply := decide_acquire(call, request, res, caller, v_asked);
    elsif is_cancellation(v_receipt, call, request) then
        v_reply := refuse_cancelled(caller, res.name, v_receipt);
    elsif is_another_request(v_receipt, call) or v_receipt.filled_input <> request.capacity then
        v_reply := refuse_reused_request(caller);
    else
        perform settle(res, caller);
        v_reply := refuse_ended_grant(caller, v_receipt);
        if v_reply.refused is null then
            v_reply := answer(caller, p_granted => array[
                with_hand_over(request, caller, replayed_grant(res, caller, v_receipt.lease_ids[1]))]);
        end if;
    end if;
    if v_reply.refused then
        perform discard_if_unused(res);
    end if;
    return v_reply;
end $$;

create function decide_acquire(call call, request acquire_request, res resources, caller standing, p_asked asked_cover) returns reply
language plpgsql as $$
declare
    v_done progress;
    v_higher bigint;
    v_place bigint;
    v_pattern text;
begin
    if lacks_units(caller, 1) then
        return refuse_over_quota(caller);
    end if;
    -- The node refuses other patterns. Braces are refused only here, after the look for a receipt, so that a stored
    -- request that has them is still replayed.
    if request.paths is not null then
        v_pattern := (select path from unnest(request.paths) path where path ~ '[{][^{}]*(,|[.][.])[^{}]*[}]' limit 1);
        if v_pattern is not null then
            return refuse(caller, 'INVALID_REQUEST', format(
                'paths has %s; patterns are not matched, so name the files or their folder', to_json(left(v_pattern, 200))), 'paths');
        end if;
    end if;
    if request.unless_completed then
        v_done := find_progress(res.project_id, res.name, request.run_id);
        if v_done.completed_token is not null then
            caller := charge(caller, 1);
            return case when caller.units_charged is null then refuse_over_quota(caller) else refuse_completed(caller, v_done) end;
        elsif is_exhausted(v_done, request.max_attempts, caller.now) then
            caller := charge(caller, 1);
            return case when caller.units_charged is null then refuse_over_quota(caller)
                        else refuse_exhausted(res, caller, v_done, request.max_attempts) end;
        end if;
    end if;
    if request.supersede is not null then
        v_higher := superseding_number(res, request);
        if v_higher is not null then
            caller := charge(caller, 1);
            return case when caller.units_charged is null then refuse_over_quota(caller)
                        else refuse_superseded(res, caller, request, v_higher) end;
        end if;
    end if;
    if res.queued_until is not null and (request.request_id is not null or call.seat_id is not null) then
        v_place := held_place(call, request);
    end if;
    if p_asked.cover is not null then
        return acquire_cover(call, request, res, caller, v_place, p_asked);
    end if;
    return acquire_slot(call, request, res, caller, v_place);
end $$;

-- An exclusive lease on the whole resource, or a slot of a semaphore. `p_place` is the caller's place in
-- the queue, if it has one.
--
-- The capacity in force is the pinned capacity, or else the capacity that the resource is in use with. A request for a
-- different capacity is refused, with two exceptions after a pin has been removed:
--   * the first request that names a semaphore's capacity sets it;
--   * a caller that queued before the removal keeps waiting, for a slot or for the whole resource.
create function acquire_slot(call call, request acquire_request, p_locked resources, caller standing, p_place bigint)
returns reply
language plpgsql as $$
declare
    res resources := p_locked;
    v_capacity integer := request.capacity;
    slots occupancy;
    v_head bigint[];
    v_in_use boolean;
    v_in_force integer;
begin
    if res.capacity_is_open and request.mode = 'semaphore' and request.capacity is not null then
        update resources set capacity = request.capacity, capacity_is_open = false
        where project_id = res.project_id and name = res.name returning * into res;
        perform wake(res, caller);
    elsif p_place is not null and res.pinned_capacity is null and res.unpinned_at is not null
          and queued_before(call, request, res.unpinned_at) then
        if request.mode = 'semaphore' then
            v_capacity := res.capacity;
        else
            res.capacity := 1;
        end if;
    end if;

    slots := count_slots(res, caller);
    v_head := queue_head(res, slots);
    v_in_use := slots.taken > 0 or cardinality(v_head) > 0;
    v_in_force := coalesce(res.pinned_capacity, case when v_in_use then res.capacity end);
    if request.mode = 'semaphore' then
        v_capacity := coalesce(res.pinned_capacity, v_capacity, v_in_force);
    end if;
    if v_capacity is null then
        return refuse(caller, 'INVALID_REQUEST',
                      'capacity (1 to 1000) is required: the semaphore is idle and no policy pins one', 'capacity');
    elsif v_capacity <> v_in_force then
        return refuse_other_capacity(res, caller, v_capacity);
    elsif has_turn(slots, v_head, coalesce(p_place, last_place(request.priority))) then
        return grant_in_turn(call, request, res, caller, slots, p_place, v_capacity, null);
    end if;
    return queue_or_deny(call, request, res, caller, slots, p_place, case when not v_in_use then v_capacity end, null, null);
end $$;

-- A shared lease, or one on paths.
create function acquire_cover(call call, request acquire_request, res resources, caller standing, p_place bigint, p_asked asked_cover)
returns reply
language plpgsql as $$
declare
    slots occupancy := count_slots(res, caller);
    v_in_use boolean := slots.taken > 0 or cardinality(queue_head(res, slots)) > 0;
    v_obstacle uuid;
begin
    -- A caller that is already queued keeps its place if a semaphore with a capacity of 1 was granted ahead of it.
    if res.pinned_capacity is not null or (v_in_use and res.mode = 'semaphore' and (res.capacity > 1 or p_place is null)) then
        return refuse_semaphore(res, caller);
    end if;
    v_obstacle := find_obstacle(res, caller, p_asked, coalesce(p_place, last_place(request.priority)), call.wait_ms > 0);
    if v_obstacle is null and slots.taken < most_covers() and not is_paused(slots.pause) and not is_frozen(res) then
        return grant_in_turn(call, request, res, caller, slots, p_place, 1, p_asked.cover);
    end if;
    return queue_or_deny(call, request, res, caller, slots, p_place, case when not v_in_use then 1 end, p_asked, v_obstacle);
end $$;

create function grant_in_turn(
    call call, request acquire_request, res resources, caller standing, slots occupancy,
    p_place bigint, p_capacity integer, p_cover path_multirange
) returns reply
language plpgsql as $$
declare
    v_slot integer := case when slots.taken = 0 then 0 else lowest_free_slot(slots.taken_slots) end;
    v_granted granted;
begin
    caller := charge(caller, 1);
    if caller.units_charged is null then
        return refuse_over_quota(caller);
    elsif slots.unsettled then
        perform settle(res, caller);
    end if;
    perform write_receipt(call, request.request_id, caller.now, p_filled_input => coalesce(request.capacity, p_capacity));
    v_granted := grant_slot(call, request, res, caller, call.new_lease_ids[1], v_slot, p_capacity, p_cover);
    -- A repeat with a different priority has no place, but the ticket of its earlier request may still exist.
    if p_place is not null or (request.request_id is not null and has_queue(res)) then
        perform vacate_place(call, request);
    end if;
    if request.supersede is not null then
        perform record_supersede(res, caller, request.supersede), dismiss_waiters(res, caller, p_below => request.supersede);
    end if;
    return answer(caller, p_granted => array[with_hand_over(request, caller, v_granted)]);
end $$;

-- Answers an acquire that cannot be granted now. `p_first_capacity` is set if the resource is idle, which happens while
-- it is paused or frozen. The first caller to queue then sets the resource's capacity.
create function queue_or_deny(
    call call, request acquire_request, res resources, caller standing, slots occupancy,
    p_held_place bigint, p_first_capacity integer, p_asked asked_cover, p_obstacle uuid
) returns reply
language plpgsql as $$
declare
    v_place bigint := p_held_place;
    v_keeps_place boolean;
    v_shown record;
begin
    if call.wait_ms > 0 then
        if v_place is null and (p_asked.cover is null or count_path_waiters(res) < most_covers()) then
            v_place := next_place(res, request.priority);
        end if;
        if v_place is not null then
            if p_first_capacity is not null then
                update resources set capacity = p_first_capacity, mode = resource_mode(request.mode)
                where project_id = res.project_id and name = res.name;
            end if;
            perform write_ticket(call, request, res, v_place, p_asked.cover, p_obstacle);
            if request.supersede is not null then
                perform dismiss_waiters(res, caller, p_below => request.supersede);
            end if;
            return keep_waiting(caller, v_place);
        end if;
    elsif call.seat_id is null and is_roll_call(slots.pause) then
        return refuse_during_roll_call(caller, slots.pause);
    end if;

    caller := charge(caller, 1);
    if caller.units_charged is null then
        return refuse_over_quota(caller);
    end if;
    v_keeps_place := v_place is not null and request.request_id is not null;
    if v_keeps_place then
        perform write_ticket(call, request, res, v_place, p_asked.cover, p_obstacle);
    elsif v_place is not null then
        perform vacate_place(call, request);
        if has_path_waiters(res) then
            perform wake(res, caller);
        end if;
    end if;
    v_shown := obstacles(res, caller, slots.has_blocked, p_asked);
    return refuse_with(caller, json_build_object(
        'status', 'DENIED', 'resource', res.name,
        'message', case
            when is_frozen(res) then frozen_message(res)
            when is_paused(slots.pause) then pause_message(slots.pause)
            when v_keeps_place then 'still waiting; send the same request_id within 10 seconds to keep your place'
            when call.wait_ms > 0 and p_asked.cover is null then 'the queue has 10,000 waiters; try again later'
            when call.wait_ms > 0 then 'the queue is full: it takes 1,000 waiters that share or name paths; try again later'
            when p_asked.cover is null then 'the resource is busy; try again later, or queue with wait_seconds'
            when p_obstacle is null then 'the resource has 1,000 holders; try again later, or queue with wait_seconds'
            else 'a holder or an earlier waiter is in the way; try again later, or queue with wait_seconds' end,
        'retry_after_seconds', case
            when v_keeps_place then 0
            when p_asked.cover is null then seconds_until(room_at(res, caller, slots), caller)
            else seconds_until(greatest((last_lease_in_the_way(res, caller, p_asked)).frees_at,
                                        (slots.pause).until, frozen_retry_at(res, caller)), caller) end,
        'pause', pause_json(slots.pause), 'frozen', frozen_json(res, caller),
        'queue_position', case when v_place is not null then places_before(res, v_place) + 1 end,
        'holders', v_shown.holders, 'blocked', v_shown.blocked, 'left_out', v_shown.left_out));
end $$;

-- The message never advises a caller that asked for a lock to use a semaphore, or the other way round.
create function refuse_other_capacity(res resources, caller standing, p_asked integer) returns reply
language plpgsql as $$
declare
    v_capacity integer := coalesce(res.pinned_capacity, res.capacity);
begin
    return refuse_with(caller, json_build_object(
        'status', 'CAPACITY_CONFLICT', 'resource', res.name, 'capacity', v_capacity,
        'message', format(case
            when p_asked > 1 and v_capacity > 1 and res.pinned_capacity is null
                then 'the resource is in use with capacity %s; ask for that capacity'
            when p_asked > 1 and v_capacity > 1 then 'a policy pins the capacity at %s; ask for mode semaphore'
            when p_asked > 1
                then 'the resource is in use with capacity %s, by one holder at a time; '
                     'wait until it is idle, then try again'
            when res.pinned_capacity is null
                then 'the resource is in use as a semaphore with capacity %s; '
                     'to hold it alone, wait until it is idle, then try again'
            else 'a policy pins the capacity at %s, so nobody can hold the resource alone; '
                 'use another name, or have an admin change the policy' end, v_capacity)));
end $$;
