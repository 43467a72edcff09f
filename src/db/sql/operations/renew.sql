-- In the order of the fields of `RenewRequest`.
create type renew_request as (lease_id uuid, ttl_seconds integer, metadata text, request_id text, process_session_id uuid);

-- Reads only what a successful renewal needs. If it cannot renew, decline_renewal() works out why. It looks for no
-- receipt: see run_group().
create function renew(call call, request renew_request) returns reply
language plpgsql as $$
declare
    caller standing;
    locked record;
    v_now timestamptz;
    v_cap bigint;
    v_is_free boolean;
    v_per_minute integer;
    v_burst integer;
    v_token bigint;
    v_ttl_seconds integer;
    v_granted_at timestamptz;
    v_expires_at timestamptz;
    v_old_metadata json;
    v_hold_limit timestamptz;
    v_claim_seconds integer;
    v_units_left bigint;
    v_unused boolean; -- An assignment costs a fraction of `perform`.
begin
    select name, ttls, max_hold_seconds, lock_delay_seconds into locked from resources
    where project_id = call.project_id
      and name = (select resource from leases where project_id = call.project_id and id = request.lease_id)
    for update;

    v_now := clock();
    select monthly_units, free_renewals, calls_per_minute, burst into v_cap, v_is_free, v_per_minute, v_burst
    from standing_at(call.project_id, call.key_id, v_now) where refusal is null and starts_with(locked.name, prefix);
    if call.key_id is null then
        select monthly_units, free_renewals, calls_per_minute, burst into v_cap, v_is_free, v_per_minute, v_burst
        from read_standing(call.project_id, null) where refusal is null and locked.name is not null;
    end if;
    if found then
        select token, coalesce(request.ttl_seconds, ttl_seconds), granted_at, expires_at, metadata
        into v_token, v_ttl_seconds, v_granted_at, v_expires_at, v_old_metadata
        from leases lease where id = request.lease_id and end_reason_at(lease, v_now) is null;
    end if;
    if not found then
        return decline_renewal(call, request, v_now);
    elsif call.has_receipt then
        if (find_receipt(call, request.request_id)).request_id is not null then
            return decline_renewal(call, request, v_now);
        end if;
    end if;

    if not v_is_free then
        v_units_left := add_units(call.project_id, v_now, v_cap, 1);
        if v_units_left is null then
            caller := read_standing(call);
            if caller.refusal is null then
                caller := charge(caller, 1, true);
            end if;
            if caller.units_charged is null then
                return decline_renewal(call, request, v_now, p_lacks_units => true);
            end if;
        end if;
    end if;

    v_hold_limit := v_granted_at + seconds(locked.max_hold_seconds);
    v_expires_at := greatest(v_expires_at, least(v_now + seconds(v_ttl_seconds), v_hold_limit));
    update leases
    set expires_at = v_expires_at, renewals = renewals + 1, last_renewed_at = v_now,
        metadata = coalesce(request.metadata::json, metadata),
        process_session_id = coalesce(process_session_id, request.process_session_id)
    where id = request.lease_id;
    if request.metadata <> coalesce(v_old_metadata::text, '') then
        update resources set revision = revision + 1 where project_id = call.project_id and name = locked.name;
        perform announce_change(lock_known_resource(call.project_id, locked.name));
    end if;
    v_unused := write_receipt(call, request.request_id, v_now, request.lease_id, v_ttl_seconds);
    v_claim_seconds := claim_seconds(v_ttl_seconds, locked.max_hold_seconds, locked.lock_delay_seconds);
    if not is_ttl_recorded(locked.ttls, v_claim_seconds, v_now) then
        perform record_ttl(lock_known_resource(call.project_id, locked.name), v_claim_seconds, v_now);
    end if;
    if v_cap is not null then
        v_units_left := coalesce(v_units_left, units_left(call.project_id, v_now, v_cap));
    end if;
    return reply_of(
        case when v_cap is not null then v_units_left end, v_per_minute, v_burst,
        p_renewed => (v_token, valid_from(v_granted_at, v_expires_at, v_now, locked.ttls, v_claim_seconds), v_expires_at,
                      coalesce(v_expires_at < v_hold_limit, true), null, false)::renewed,
        p_units_charged => case when not v_is_free then 1 end, p_charged_at => v_now);
end $$;

-- Answers a renewal that extended no lease: a refusal, a replay, or a lease that had ended by `p_now`.
create function decline_renewal(call call, request renew_request, p_now timestamptz, p_lacks_units boolean default false)
returns reply
language plpgsql as $$
declare
    opened record := open_lease(call, request.lease_id);
    v_receipt receipts := find_receipt(call, request.request_id);
    caller standing := opened.caller;
    res resources := opened.res;
    lease leases := opened.lease;
    v_ttl_seconds integer := coalesce(request.ttl_seconds, lease.ttl_seconds);
    v_reason text := end_reason_at(lease, p_now);
begin
    -- Record an end as of `p_now`, when it was seen, even if the clock has stepped back since.
    caller.now := p_now;
    if (opened.refusal).refused then
        return opened.refusal;
    elsif is_another_request(v_receipt, call) or v_receipt.filled_input <> v_ttl_seconds then
        return refuse_reused_request(caller);
    elsif v_receipt.request_id is not null then
        return replay_renewal(res, caller, lease, v_ttl_seconds);
    elsif p_lacks_units then
        return refuse_over_quota(caller);
    elsif v_reason is null then
        -- The reason for declining, such as a suspension, has gone meanwhile.
        return renew(call, request);
    end if;

    if not caller.free_renewals then
        caller := charge(caller, 1, true);
        if caller.units_charged is null then
            return refuse_over_quota(caller);
        end if;
    end if;
    perform note_stale_attempt(res, caller, request.lease_id, 'renew', request.request_id);
    return answer(caller, p_renewed => (lease.token, p_now, null, false, v_reason, false)::renewed);
end $$;

-- Reports the lease's present state, which may differ from the first reply.
create function replay_renewal(res resources, caller standing, lease leases, p_ttl_seconds integer) returns reply
language plpgsql as $$
declare
    v_reason text := end_reason_at(lease, caller.now);
    v_claim_seconds integer := claim_seconds(p_ttl_seconds, res.max_hold_seconds, res.lock_delay_seconds);
begin
    if v_reason is not null then
        perform settle(res, caller);
        return answer(caller, p_renewed => (lease.token, caller.now, null, false, v_reason, true)::renewed);
    end if;
    perform report_rise(res.project_id, res.name, res.ttls);
    return answer(caller, p_renewed => (
        lease.token, valid_from(lease.granted_at, lease.expires_at, caller.now, res.ttls, v_claim_seconds), lease.expires_at,
        coalesce(lease.expires_at < lease.granted_at + seconds(res.max_hold_seconds), true), null, true)::renewed);
end $$;
