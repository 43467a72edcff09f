-- Waiting for a resource without acquiring it, and taking waiters out of the queue.

create type wait_request as (resource text, changed_since text);

-- Each attempt of a wait. While the resource is busy and time is left, it asks for a notification
-- instead of answering.
create function wait(call call, request wait_request) returns reply
language plpgsql as $$
declare
    res resources;
    caller standing;
    slots occupancy;
begin
    if request.changed_since is not null then
        return wait_for_change(call, request);
    elsif call.wait_ms > 0 then
        -- The lock keeps a release from slipping in between the check and the update of `watched_until`.
        res := lock_known_resource(call.project_id, request.resource);
    end if;
    caller := read_standing(call);
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    if call.wait_ms > 0 then
        slots := count_slots(res, caller);
        if not has_turn(slots, queue_head(res, slots)) then
            if lacks_units(caller, 1) then
                return refuse_over_quota(caller);
            end if;
            update resources
            set watched_until = greatest(watched_until, clock_timestamp() + call.wait_ms * interval '1 millisecond')
            where project_id = res.project_id and name = res.name;
            return keep_waiting(caller);
        end if;
    end if;
    return answer_for_a_unit(caller, status_json(caller, request.resource, 100, true));
end $$;

-- Each attempt of a wait for a change. Most attempts take no lock, since one update of `observed_until` asks for
-- notifications for all callers.
create function wait_for_change(call call, request wait_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_until timestamptz := clock_timestamp() + call.wait_ms * interval '1 millisecond';
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    if call.wait_ms > 0
       and (read_version(call.project_id, request.resource, caller.now)).version = request.changed_since then
        if lacks_units(caller, 1) then
            return refuse_over_quota(caller);
        end if;
        update resources set observed_until = v_until + interval '15 seconds'
        where project_id = call.project_id and name = request.resource
          and (observed_until > v_until and lies_ahead(observed_until)) is not true;
        -- A change that got the lock before this update sent no notification, so look again.
        return case when found then wait_for_change(call, request) else keep_waiting(caller) end;
    end if;
    return answer_for_a_unit(caller, status_json(caller, request.resource, 100, true, request.changed_since));
end $$;

create type charge_wait_request as (status text);

-- Charges a wait for a change. The node already has the answer, from one poll for all such waits on the resource. The
-- reply repeats the status, because the node reads it there for the usage breakdown.
create function charge_wait(call call, request charge_wait_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer_for_a_unit(caller, to_json(request));
end $$;

create type leave_queue_request as (resource text, request_id text);

-- For a waiting call that ended without a grant or a denial. Its place is kept for a retry with the same request_id,
-- but other waiters may overtake it meanwhile.
create function leave_queue(call call, request leave_queue_request) returns reply
language plpgsql as $$
declare
    res resources := lock_known_resource(call.project_id, request.resource);
begin
    update tickets
    set present_until = '-infinity',
        kept_until = case when request.request_id is null then '-infinity'
                          else least(kept_until, clock_timestamp() + interval '10 seconds') end
    where claim = claim_of(call, res.name, request.request_id) and unindexed(seat_id = call.seat_id);
    if found then
        perform wake(res, read_standing(call.project_id, null));
    end if;
    return keep_waiting(null);
end $$;

create type cancel_waiter_request as (resource text, waiter_id uuid, reason text, shown text);

-- Writes a receipt under the waiter's request_id, so that the waiter's next attempt and any repeat are refused as
-- cancelled. If that id already has a receipt, they are refused for reusing the id.
create function cancel_waiter(call call, request cancel_waiter_request) returns reply
language plpgsql as $$
declare
    res resources := lock_known_resource(call.project_id, request.resource);
    caller standing := read_standing(call);
    v_ticket tickets := find_waiter(call.project_id, request.resource, request.waiter_id);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif v_ticket.waiter_id is null then
        return refuse(caller, 'NOT_FOUND', 'no such waiter is in this resource''s queue; it may have left or been granted: see the status');
    elsif has_changed(request.shown, waiter_facts(caller, request.resource, request.waiter_id)) then
        return refuse_changed(caller);
    end if;
    insert into receipts (project_id, request_id, key_family, fingerprint, lease_ids, is_grant, cancel_reason, kept_from)
    values (call.project_id, v_ticket.request_id, v_ticket.key_family, v_ticket.claim, '{}', false, request.reason, caller.now)
    on conflict do nothing;
    perform dismiss_waiters(res, caller, p_waiter => request.waiter_id);
    perform audit(call.project_id, actor_of(call), 'waiter.cancel', res.name, jsonb_build_object(
        'waiter_id', request.waiter_id, 'agent_id', v_ticket.agent_id, 'reason', request.reason));
    return answer(caller, json_build_object('status', 'CANCELLED', 'resource', res.name, 'waiter_id', request.waiter_id));
end $$;

-- One of the waiter's tickets, or a row of nulls. A waiter that is between two requests is found too.
create function find_waiter(p_project uuid, p_name text, p_waiter uuid) returns tickets
language plpgsql stable as $$
begin
    return (select ticket from tickets ticket
            where project_id = p_project and resource = p_name and place > dismissed_place()
              and waiter_id = p_waiter and lies_ahead(kept_until) limit 1);
end $$;

-- The receipt of a cancelled wait has the waiter's claim as its fingerprint.
create function is_cancellation(p_receipt receipts, call call, request acquire_request) returns boolean
language sql stable as $$
    select shares_place(p_receipt.fingerprint, p_receipt.key_family, call, request.resource, request.request_id)
$$;

create function refuse_cancelled(caller standing, p_name text, p_receipt receipts) returns reply
language sql as $$
    select refuse_with(caller, json_build_object(
        'status', 'CANCELLED', 'resource', p_name, 'cancel_reason', p_receipt.cancel_reason,
        'message', 'an admin cancelled this wait' || coalesce(' (' || p_receipt.cancel_reason || ')', '')
                   || '; a repeat of the request is refused too'))
$$;
