create type acquire_batch_request as (
    resources text[], agent_id text, ttl_seconds integer, metadata text, request_id text, process_session_id uuid
);

-- Exclusive leases on every resource, or on none.
create function acquire_batch(call call, request acquire_batch_request) returns reply
language plpgsql as $$
declare
    v_receipt receipts;
    v_locked resources[];
    v_reply reply;
    res resources;
    caller standing;
begin
    -- In the order of the names, this makes each row that is missing and locks each that is not.
    insert into resources (project_id, name, kept_from)
    select call.project_id, name, clock() from unnest(request.resources) name order by name collate "C"
    on conflict (project_id, name) do update set kept_from = excluded.kept_from where false;
    v_locked := array(select (select locked from resources locked where project_id = call.project_id and name = asked)
                      from unnest(request.resources) asked);
    v_receipt := find_receipt(call, request.request_id);
    caller := read_standing(call);

    if caller.refusal is not null then
        v_reply := refuse_caller(caller);
    elsif v_receipt.request_id is null then
        v_reply := decide_batch(call, request, v_locked, caller);
    elsif is_another_request(v_receipt, call) then
        v_reply := refuse_reused_request(caller);
    else
        foreach res in array v_locked loop
            perform settle(res, caller);
        end loop;
        v_reply := refuse_ended_grant(caller, v_receipt);
        if v_reply.refused is null then
            v_reply := answer(caller, p_granted => array(
                select replayed_grant(v_locked[position], caller, id)
                from unnest(v_receipt.lease_ids) with ordinality granted (id, position)));
        end if;
    end if;

    if v_reply.refused then
        foreach res in array v_locked loop
            perform discard_if_unused(res);
        end loop;
    end if;
    return v_reply;
end $$;

create function decide_batch(call call, request acquire_batch_request, p_locked resources[], caller standing) returns reply
language plpgsql as $$
declare
    res resources;
    slots occupancy;
    v_head bigint[];
    v_busy resources[] := '{}';
    v_unsettled resources[] := '{}';
    v_retry_after_seconds bigint;
    v_pause pause;
    v_shown record;
begin
    if lacks_units(caller, cardinality(p_locked)) then
        return refuse_over_quota(caller);
    end if;
    -- The others have no holder, no waiter and no pin, and so are free.
    for res in
        select * from unnest(p_locked) locked
        where has_queue(locked) or pinned_capacity is not null or caller.may_pause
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
            v_busy := v_busy || res;
            if (slots.pause).until > coalesce(v_pause.until, '-infinity') then
                v_pause := slots.pause;
            end if;
            v_retry_after_seconds := greatest(v_retry_after_seconds, seconds_until(room_at(res, caller, slots), caller));
        elsif slots.unsettled then
            v_unsettled := v_unsettled || res;
        end if;
    end loop;
    caller := charge(caller, cardinality(p_locked));
    if caller.units_charged is null then
        return refuse_over_quota(caller);
    end if;
    if cardinality(v_busy) > 0 then
        v_shown := obstacles(v_busy[1], caller, true, null);
        return refuse_with(caller, json_build_object(
            'status', 'DENIED', 'pause', pause_json(v_pause),
            'message', case when is_paused(v_pause) then pause_message(v_pause)
                            else 'some of the resources are busy, so none was granted; try again later' end,
            'resource', v_busy[1].name, 'holders', v_shown.holders, 'blocked', v_shown.blocked, 'left_out', v_shown.left_out,
            'busy', array(select name from unnest(v_busy)), 'retry_after_seconds', v_retry_after_seconds));
    end if;
    foreach res in array v_unsettled loop
        perform settle(res, caller);
    end loop;
    perform write_receipt(call, request.request_id, caller.now);
    return answer(caller, p_granted => grant_batch(call, request, p_locked, caller));
end $$;

-- All the resources' slots are empty.
create function grant_batch(call call, request acquire_batch_request, p_locked resources[], caller standing) returns granted[]
language plpgsql as $$
declare
    v_single acquire_request;
    v_granted granted[] := '{}';
    res resources;
begin
    select 'exclusive', 1, request.agent_id, request.ttl_seconds, request.metadata, request.process_session_id
    into v_single.mode, v_single.capacity, v_single.agent_id, v_single.ttl_seconds, v_single.metadata, v_single.process_session_id;
    foreach res in array p_locked loop
        v_single.resource := res.name;
        v_granted := v_granted || grant_slot(call, v_single, res, caller, call.new_lease_ids[cardinality(v_granted) + 1], 0, 1, null);
    end loop;
    return v_granted;
end $$;
