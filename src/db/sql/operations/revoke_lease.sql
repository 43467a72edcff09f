create type revoke_lease_request as (lease_id uuid, reason text, immediate boolean, shown text);

create function revoke_lease(call call, request revoke_lease_request) returns reply
language plpgsql as $$
declare
    opened record := open_lease(call, request.lease_id);
    caller standing := opened.caller;
    lease leases;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    elsif has_changed(request.shown, lease_facts(caller, request.lease_id)) then
        return refuse_changed(caller);
    end if;
    lease := revoke_locked(call, opened.res, caller, request.lease_id, request.reason, request.immediate);
    return answer(caller, json_build_object(
        'status', case when lease.end_reason = 'revoked' then 'REVOKED' else 'NOT_ACTIVE' end,
        'lease_id', request.lease_id, 'available_at', lease.slot_free_at));
end $$;

-- For a lease whose resource is locked. Returns it as it is afterwards.
create function revoke_locked(call call, res resources, caller standing, p_lease uuid, p_reason text, p_immediate boolean)
returns leases
language plpgsql as $$
declare
    lease leases;
    v_action text;
begin
    perform settle(res, caller);
    -- The slot stays empty for as long as if the holder had stopped renewing, so the holder's deadline is still safe.
    update leases live
    set end_reason = 'revoked', ended_at = caller.now, revoke_reason = p_reason, revoked_by = actor_of(call),
        slot_free_at = slot_due_at(live, res)
    where project_id = call.project_id and id = p_lease and end_reason is null returning * into lease;
    if found then
        v_action := 'lease.revoke';
        insert into lease_ends values ('revoked', 1);
        perform record_incident(lease), announce_change(res);
    end if;
    if p_immediate then
        update leases set is_evicted = true
        where project_id = call.project_id and id = p_lease and unindexed(holds_slot);
        if found then
            v_action := coalesce(v_action, 'lease.free_slot');
            perform free_slot(res, caller, p_lease);
        end if;
    end if;
    select * into strict lease from leases where project_id = call.project_id and id = p_lease;
    if v_action is not null then
        perform audit(call.project_id, actor_of(call), v_action, res.name, jsonb_build_object(
            'agent_id', lease.agent_id, 'fencing_token', lease.token::text, 'reason', p_reason, 'immediate', p_immediate));
    end if;
    return lease;
end $$;
