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

create type renew_many_request as (lease_ids uuid[], ttl_seconds integer);

create function renew_many(call call, request renew_many_request) returns reply
language plpgsql as $$
declare
    v_leases uuid[] := request.lease_ids;
    v_locked resources[] := lock_resources_of(call.project_id, v_leases);
    caller standing := read_standing(call);
    v_entries json;
    v_ended uuid[];
    v_ended_on text[];
    v_unrecorded integer[][]; -- pairs of a lease's position and a TTL that its resource has yet to record
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif not caller.free_renewals then
        caller := charge(caller, (cardinality(v_leases) + 99) / 100, true);
        if caller.units_charged is null then
            return refuse_over_quota(caller);
        end if;
    end if;
    with named as materialized (
        select *, case when refusal is null and reason is null then greatest(expires_at, least(
                      caller.now + seconds(coalesce(request.ttl_seconds, ttl_seconds)), hold_limit)) end as renewed_until,
               claim_seconds(coalesce(request.ttl_seconds, ttl_seconds), max_hold_seconds, lock_delay_seconds) as claim_seconds
        from named_leases(caller.project_id, caller.prefix, caller.now, v_leases, v_locked)),
    renewed as (
        update leases set expires_at = named.renewed_until, renewals = renewals + 1, last_renewed_at = caller.now
        from named where leases.ctid = named.row_id and named.renewed_until is not null)
    select json_agg(entry order by rank),
           array_agg(entry.lease_id) filter (where entry.status = 'EXPIRED'),
           array_agg(resource) filter (where entry.status = 'EXPIRED'),
           array_agg(array[rank::integer, claim_seconds])
               filter (where renewed_until is not null and not is_ttl_recorded(ttls, claim_seconds, caller.now))
    into v_entries, v_ended, v_ended_on, v_unrecorded
    from named, lateral (
        select lease_id, coalesce(refusal, case when reason is null then 'RENEWED' else 'EXPIRED' end) as status,
               case when refusal is null then token::text end as fencing_token, renewed_until as expires_at,
               coalesce(ms_between(valid_from(granted_at, renewed_until, caller.now, ttls, claim_seconds), renewed_until), 0)
                   as valid_for_ms,
               renewed_until is not null and coalesce(renewed_until < hold_limit, true) as renewable,
               case when refusal is null then reason end as reason, false as replayed,
               lease_refusal_message(refusal) as message) entry;
    if v_unrecorded is not null then
        perform record_ttl(v_locked[position], longest, caller.now) from (
            select min(v_unrecorded[pair][1]) as position, max(v_unrecorded[pair][2]) as longest
            from generate_subscripts(v_unrecorded, 1) pair group by (v_locked[v_unrecorded[pair][1]]).name) names;
    end if;
    if v_ended is not null then
        perform settle(res, caller) from locked_among(v_locked, v_ended_on) res;
        perform count_stale_attempt(caller, id, 'renew') from unnest(v_ended) id;
    end if;
    return answer(caller, json_build_object('leases', v_entries));
end $$;
