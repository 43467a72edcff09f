-- In the order of the fields of `RenewRequest`.
create type renew_request as (lease_id uuid, ttl_seconds integer, metadata text, request_id text, process_session_id uuid);

create function renew(call call, request renew_request) returns reply
language plpgsql as $$
declare
    opened record := open_lease(call, request.lease_id);
    v_receipt receipts := find_receipt(call, request.request_id);
    v_replayed boolean := v_receipt.request_id is not null;
    caller standing := opened.caller;
    res resources := opened.res;
    lease leases := opened.lease;
    v_ttl_seconds integer := coalesce(request.ttl_seconds, lease.ttl_seconds);
    v_hold_limit timestamptz := lease.granted_at + seconds(res.max_hold_seconds);
    v_reason text := end_reason_at(lease, caller.now);
    v_claim_seconds integer := claim_seconds(v_ttl_seconds, res.max_hold_seconds, res.lock_delay_seconds);
begin
    if (opened.refusal).refused then
        return opened.refusal;
    end if;
    if v_replayed then
        if is_another_request(v_receipt, call) or v_receipt.filled_input <> v_ttl_seconds then
            return refuse_reused_request(caller);
        end if;
    elsif not caller.free_renewals then
        caller := charge(caller, 1, true);
        if caller.units_charged is null then
            return refuse_over_quota(caller);
        end if;
    end if;

    if v_reason is not null then
        if v_replayed then
            perform settle(res, caller);
        else
            perform note_stale_attempt(res, caller, request.lease_id, 'renew', request.request_id);
        end if;
        return answer(caller, p_renewed => (lease.token, caller.now, null, false, v_reason, v_replayed)::renewed);
    end if;

    if v_replayed then
        perform report_rise(res.project_id, res.name, res.ttls);
    else
        lease.expires_at := greatest(lease.expires_at, least(caller.now + seconds(v_ttl_seconds), v_hold_limit));
        update leases
        set expires_at = lease.expires_at, renewals = renewals + 1, last_renewed_at = caller.now,
            metadata = coalesce(request.metadata::json, metadata),
            process_session_id = coalesce(process_session_id, request.process_session_id)
        where project_id = call.project_id and id = request.lease_id;
        if request.metadata <> coalesce(lease.metadata::text, '') then
            update resources set revision = revision + 1 where project_id = res.project_id and name = res.name;
            perform announce_change(res);
        end if;
        perform write_receipt(call, request.request_id, caller.now, request.lease_id, v_ttl_seconds);
        if not is_ttl_recorded(res.ttls, v_claim_seconds, caller.now) then
            perform record_ttl(res, v_claim_seconds, caller.now);
        end if;
    end if;
    return answer(caller, p_renewed => (
        lease.token, valid_from(lease.granted_at, lease.expires_at, caller.now, res.ttls, v_claim_seconds),
        lease.expires_at, coalesce(lease.expires_at < v_hold_limit, true), null, v_replayed)::renewed);
end $$;
