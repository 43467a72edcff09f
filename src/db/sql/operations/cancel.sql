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
