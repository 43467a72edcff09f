create type acquire_batch_request as (
    resources text[], agent_id text, ttl_seconds integer, metadata text, request_id text, process_session_id uuid,
    count integer, run_id text, unless_completed boolean, max_attempts integer
);

-- Exclusive leases on every resource, or on none. For a batch with a `count`, see acquire_some().
create function acquire_batch(call call, request acquire_batch_request) returns reply
language plpgsql as $$
declare
    v_locked resources[];
    v_receipt receipts;
    v_reply reply;
    caller standing;
begin
    if request.count is not null then
        return acquire_some(call, request);
    end if;
    v_locked := lock_resources(call.project_id, request.resources);
    v_receipt := find_receipt(call, request.request_id);
    caller := read_standing(call);
    if caller.refusal is not null then
        v_reply := refuse_caller(caller);
    elsif v_receipt.request_id is null then
        v_reply := decide_batch(call, request, v_locked, caller);
    elsif is_another_request(v_receipt, call) then
        v_reply := refuse_reused_request(caller);
    else
        v_reply := replay_batch(request, v_locked, caller, v_receipt);
    end if;
    if v_reply.refused then
        perform discard_if_unused(res) from unnest(v_locked) res;
    end if;
    return v_reply;
end $$;

create function decide_batch(call call, request acquire_batch_request, p_locked resources[], caller standing) returns reply
language plpgsql as $$
declare
    res resources;
    slots occupancy;
    v_head bigint[];
    v_busy text[] := '{}';
    v_shown resources;
    v_unsettled resources[] := '{}';
    v_room_at timestamptz;
    v_pause pause;
begin
    if lacks_units(caller, cardinality(p_locked)) then
        return refuse_over_quota(caller);
    end if;
    -- A resource that this query leaves out has no holder, waiter, pin or freeze, and so is free.
    for res in
        select * from unnest(p_locked) locked
        where has_queue(locked) or has_rules(locked) or caller.may_pause
           or (select true from leases where project_id = locked.project_id and resource = locked.name and holds_slot limit 1)
    loop
        slots := count_slots(res, caller);
        v_head := queue_head(res, slots);
        if coalesce(res.pinned_capacity, case when slots.taken > 0 or cardinality(v_head) > 0 then res.capacity end) > 1 then
            return refuse_with(caller, json_build_object(
                'status', 'CAPACITY_CONFLICT', 'resource', res.name, 'capacity', coalesce(res.pinned_capacity, res.capacity),
                'message', 'the resource is a semaphore, and a batch takes only exclusive leases; '
                           'wait until it is idle and no policy pins its capacity, or leave it out'));
        elsif is_roll_call(slots.pause) then
            return refuse_during_roll_call(caller, slots.pause);
        elsif not has_turn(slots, v_head) then
            v_busy := v_busy || res.name;
            if v_shown.name is null or (is_frozen(res) and not is_frozen(v_shown)) then
                v_shown := res;
            end if;
            if (slots.pause).until > coalesce(v_pause.until, '-infinity') then
                v_pause := slots.pause;
            end if;
            v_room_at := greatest(v_room_at, room_at(res, caller, slots));
        elsif slots.unsettled then
            v_unsettled := v_unsettled || res;
        end if;
    end loop;
    caller := charge(caller, cardinality(p_locked));
    if caller.units_charged is null then
        return refuse_over_quota(caller);
    elsif cardinality(v_busy) > 0 then
        return deny_batch(caller, v_shown, v_busy, v_pause, v_room_at,
                          'some of the resources are busy, so none was granted; try again later');
    end if;
    perform settle(unsettled, caller) from unnest(v_unsettled) unsettled;
    return grant_batch(call, request, p_locked, caller);
end $$;

-- The denial describes `res`, which is one of the busy names.
create function deny_batch(caller standing, res resources, p_busy text[], p_pause pause, p_room_at timestamptz, p_message text)
returns reply
language plpgsql as $$
declare
    v_shown record := obstacles(res, caller, true, null);
begin
    return refuse_with(caller, json_build_object(
        'status', 'DENIED', 'pause', pause_json(p_pause), 'frozen', frozen_json(res, caller),
        'message', case when is_frozen(res) then res.name || ': ' || frozen_message(res)
                        when is_paused(p_pause) then pause_message(p_pause) else p_message end,
        'resource', res.name, 'holders', v_shown.holders, 'blocked', v_shown.blocked, 'left_out', v_shown.left_out,
        'busy', p_busy, 'retry_after_seconds', seconds_until(p_room_at, caller)));
end $$;

-- What a batch asks of each of its resources.
create function single_request(request acquire_batch_request, p_name text) returns acquire_request
language plpgsql immutable as $$
declare
    v_single acquire_request;
begin
    select p_name, 'exclusive', 1, request.agent_id, request.ttl_seconds, request.metadata, request.process_session_id,
           request.run_id, request.unless_completed, request.max_attempts
    into v_single.resource, v_single.mode, v_single.capacity, v_single.agent_id, v_single.ttl_seconds, v_single.metadata,
         v_single.process_session_id, v_single.run_id, v_single.unless_completed, v_single.max_attempts;
    return v_single;
end $$;

-- The resources' slots are empty and settled, and the units are charged.
create function grant_batch(call call, request acquire_batch_request, p_locked resources[], caller standing) returns reply
language plpgsql as $$
declare
    v_granting call := call;
    v_single acquire_request := single_request(request, null);
    v_granted granted[] := '{}';
    res resources;
begin
    v_granting.new_lease_ids := call.new_lease_ids[:cardinality(p_locked)];
    perform write_receipt(v_granting, request.request_id, caller.now);
    foreach res in array p_locked loop
        v_single.resource := res.name;
        v_granted := v_granted || grant_slot(call, v_single, res, caller, call.new_lease_ids[cardinality(v_granted) + 1], 0, 1, null);
    end loop;
    return answer_batch(request, caller, v_granted);
end $$;

-- `p_locked` has the resources of the receipt's leases, in their order.
create function replay_batch(request acquire_batch_request, p_locked resources[], caller standing, p_receipt receipts) returns reply
language plpgsql as $$
declare
    v_ended reply;
begin
    perform settle(res, caller) from unnest(p_locked) res;
    v_ended := refuse_ended_grant(caller, p_receipt);
    if v_ended.refused then
        return v_ended;
    end if;
    return answer_batch(request, caller, array(
        select replayed_grant(p_locked[position], caller, id) from unnest(p_receipt.lease_ids) with ordinality granted (id, position)));
end $$;

-- With a `count`, each grant includes its checkpoint, if that still fits in the reply.
create function answer_batch(request acquire_batch_request, caller standing, p_granted granted[]) returns reply
language plpgsql as $$
declare
    v_all granted[] := '{}';
    v_one granted;
    v_size integer;
    v_bytes_left integer := status_bytes();
begin
    if request.count is null then
        return answer(caller, p_granted => p_granted);
    end if;
    foreach v_one in array p_granted loop
        v_one := with_hand_over(single_request(request, v_one.resource), caller, v_one);
        v_size := coalesce(octet_length((v_one.hand_over).checkpoint::text), 0);
        if v_size > v_bytes_left then
            v_one.hand_over.checkpoint := null;
            v_one.left_out := '{checkpoint}';
        else
            v_bytes_left := v_bytes_left - v_size;
        end if;
        v_all := v_all || v_one;
    end loop;
    return answer(caller, p_granted => v_all);
end $$;
