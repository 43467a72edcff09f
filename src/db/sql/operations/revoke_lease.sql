create type revoke_lease_request as (lease_id uuid, reason text, immediate boolean, shown text);

create function revoke_lease(call call, request revoke_lease_request) returns reply
language plpgsql as $$
declare
    opened record := open_lease(call, request.lease_id);
    caller standing := opened.caller;
    res resources := opened.res;
    lease leases;
    v_action text;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    elsif has_changed(request.shown, lease_facts(caller, request.lease_id)) then
        return refuse_changed(caller);
    end if;
    perform settle(res, caller);
    -- The slot stays empty for as long as if the holder had fallen silent, so its deadline stays true.
    update leases live
    set end_reason = 'revoked', ended_at = caller.now, revoke_reason = request.reason, revoked_by = actor_of(call),
        slot_free_at = slot_due_at(live, res)
    where project_id = call.project_id and id = request.lease_id and end_reason is null;
    if found then
        v_action := 'lease.revoke';
        insert into lease_ends values ('revoked', 1);
        perform announce_change(res);
    elsif request.immediate
          and (select holds_slot from leases where project_id = call.project_id and id = request.lease_id) then
        v_action := 'lease.free_slot';
    end if;
    if request.immediate then
        perform free_slot(res, caller, request.lease_id);
    end if;
    select * into strict lease from leases where project_id = call.project_id and id = request.lease_id;
    if v_action is not null then
        perform audit(call.project_id, actor_of(call), v_action, res.name, jsonb_build_object(
            'agent_id', lease.agent_id, 'fencing_token', lease.token::text,
            'reason', request.reason, 'immediate', request.immediate));
    end if;
    return answer(caller, json_build_object(
        'status', case when lease.end_reason = 'revoked' then 'REVOKED' else 'NOT_ACTIVE' end,
        'lease_id', request.lease_id, 'available_at', lease.slot_free_at));
end $$;
