-- In the order of the fields of `ReleaseRequest`.
create type release_request as (
    lease_id uuid,
    outcome text,
    result text,
    request_id text,
    process_session_id uuid,
    min_hold_seconds integer,
    failure text -- what the node found in a failed lease's result
);

-- Tries to release first, as that is the commonest case, and only then works out why it could not.
create function release(call call, request release_request) returns reply
language plpgsql as $$
declare
    res resources;
    caller standing;
    v_resource text;
    v_awaited_until timestamptz;
    v_last_failed_token bigint;
    v_taken_slots bit(1000);
    v_wakes_follower boolean;
    v_now timestamptz;
    v_cap bigint;
    v_per_minute integer;
    v_burst integer;
    v_completion_recorded boolean;
    v_available_at timestamptz;
    v_unused boolean; -- An assignment costs a fraction of `perform`.
begin
    if call.has_receipt then
        if (find_receipt(call, request.request_id)).request_id is not null then
            return decline_release(call, request, clock());
        end if;
    end if;
    select name, greatest(queued_until, watched_until, observed_until), last_failed_token, taken_slots
    into v_resource, v_awaited_until, v_last_failed_token, v_taken_slots
    from resources
    where project_id = call.project_id
      and name = (select resource from leases where project_id = call.project_id and id = request.lease_id)
    for update;

    v_now := clock();
    select monthly_units, calls_per_minute, burst into v_cap, v_per_minute, v_burst
    from standing_at(call.project_id, call.key_id, v_now)
    where refusal is null and starts_with(v_resource, prefix);
    if call.key_id is null then
        select monthly_units, calls_per_minute, burst into v_cap, v_per_minute, v_burst
        from read_standing(call.project_id, null) where refusal is null and v_resource is not null;
    end if;
    if found then
        update leases lease
        set end_reason = 'released', ended_at = v_now, holds_slot = false, slot_free_at = v_now,
            process_session_id = coalesce(process_session_id, request.process_session_id)
        where project_id = call.project_id and id = request.lease_id and end_reason_at(lease, v_now) is null;
    end if;
    if not found then
        return decline_release(call, request, v_now);
    end if;

    if request.min_hold_seconds is not null then
        v_available_at := keep_slot_empty(call.project_id, v_resource, request);
        perform void_slot_count(call.project_id, v_resource);
    elsif v_taken_slots is not null then
        update resources set taken_slots = set_bit(taken_slots, (select slot from leases where id = request.lease_id), 0)
        where project_id = call.project_id and name = v_resource;
    end if;
    if request.outcome is not null then
        v_completion_recorded := record_outcome(call.project_id, request);
    end if;
    if v_last_failed_token is not null then
        perform resolve_failure(call.project_id, request.lease_id);
    end if;
    if v_awaited_until > clock_timestamp() then
        select * into res from resources where project_id = call.project_id and name = v_resource;
        -- Reading the whole standing would slow every hand-over. Without it a waiter may be woken
        -- during a pause, which is harmless.
        caller.now := v_now;
        v_wakes_follower := wake(res, caller, call.seat_id);
        if has_observers(res) then
            perform announce_change(res);
        end if;
    end if;
    v_unused := write_receipt(call, request.request_id, v_now, request.lease_id);
    return reply_of(case when v_cap is not null then units_left(call.project_id, v_now, v_cap) end, v_per_minute, v_burst,
                    p_released => (request.outcome, v_completion_recorded, null, false, v_available_at, v_wakes_follower)::released);
end $$;

-- Applies a minimum hold to a lease that has just been released. Returns when the hold ends, or
-- null if it is already over.
create function keep_slot_empty(p_project uuid, p_name text, request release_request) returns timestamptz
language plpgsql as $$
declare
    v_hold interval := seconds(least(
        request.min_hold_seconds, (select max_hold_seconds from resources where project_id = p_project and name = p_name)));
    v_until timestamptz;
begin
    update leases set holds_slot = true, slot_free_at = granted_at + v_hold
    where project_id = p_project and id = request.lease_id and granted_at + v_hold > ended_at
    returning slot_free_at into v_until;
    return v_until;
end $$;

-- Answers a release that ended no lease: a refusal, a replay, or a lease that had ended by `p_now`.
create function decline_release(call call, request release_request, p_now timestamptz) returns reply
language plpgsql as $$
declare
    opened record := open_lease(call, request.lease_id);
    v_receipt receipts := find_receipt(call, request.request_id);
    caller standing := opened.caller;
    res resources := opened.res;
    lease leases := opened.lease;
    v_reason text := end_reason_at(lease, p_now);
begin
    if (opened.refusal).refused then
        return opened.refusal;
    elsif is_another_request(v_receipt, call) then
        return refuse_reused_request(caller);
    elsif v_receipt.request_id is not null then
        return answer(caller, p_released => (lease.outcome, is_completion_recorded(lease), null, true,
                                             nullif(lease.slot_free_at, lease.ended_at), null)::released);
    elsif v_reason is null then
        -- The reason for declining, such as a suspension, has gone meanwhile.
        return release(call, request);
    end if;

    -- Record the end as of `p_now`, when it was seen, even if the clock has stepped back since.
    caller.now := p_now;
    perform note_stale_attempt(res, caller, request.lease_id, 'release', request.request_id);
    if v_reason = 'revoked' then
        perform free_slot(res, caller, request.lease_id);
    end if;
    return answer(caller, p_released => (null, null, v_reason, false, null, null)::released);
end $$;

create type release_many_request as (lease_ids uuid[]);

create function release_many(call call, request release_many_request) returns reply
language plpgsql as $$
declare
    v_leases uuid[] := request.lease_ids;
    v_locked resources[] := lock_resources_of(call.project_id, v_leases);
    caller standing := read_standing(call);
    v_entries json;
    v_released uuid[];
    v_released_on text[];
    v_ended uuid[];
    v_ended_on text[];
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    -- As in a single release, a revoked lease's slot is freed too.
    with named as materialized (
        select * from named_leases(caller.project_id, caller.prefix, caller.now, v_leases, v_locked)),
    released as (
        update leases
        set end_reason = coalesce(end_reason, 'released'), ended_at = coalesce(ended_at, caller.now),
            holds_slot = false, slot_free_at = caller.now
        where ctid = any (array(select row_id from named where refusal is null and coalesce(reason = 'revoked', true)))
          and unindexed(holds_slot) and (slot_free_at is null or slot_free_at > caller.now)
        returning resource)
    select json_agg(json_build_object(
               'lease_id', lease_id,
               'status', coalesce(refusal, case when reason is null then 'RELEASED' else 'NOT_ACTIVE' end),
               'reason', case when refusal is null then reason end, 'replayed', false,
               'message', lease_refusal_message(refusal)) order by rank),
           array_agg(lease_id) filter (where refusal is null and reason is null),
           array(select resource from released),
           array_agg(lease_id) filter (where refusal is null and reason <> 'released'),
           array_agg(resource) filter (where refusal is null and reason <> 'released')
    into v_entries, v_released, v_released_on, v_ended, v_ended_on
    from named;
    if v_ended_on is not null then
        perform settle(res, caller) from locked_among(v_locked, v_ended_on) res;
        perform count_stale_attempt(caller, id, 'release') from unnest(v_ended) id;
    end if;
    if exists (select from unnest(v_locked) where last_failed_token is not null) then
        perform resolve_failure(caller.project_id, id) from unnest(v_released) id;
    end if;
    perform void_slot_count(res.project_id, res.name), wake(res, caller), announce_change(res)
    from locked_among(v_locked, v_released_on) res
    where has_queue(res) or has_watchers(res) or has_observers(res) or taken_slots is not null;
    return answer(caller, json_build_object('leases', v_entries));
end $$;
