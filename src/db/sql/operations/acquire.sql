-- In the order of the fields of `AcquireRequest`. The node has filled in the mode, and a capacity of 1
-- for all but a semaphore.
create type acquire_request as (
    resource text,
    agent_id text,
    ttl_seconds integer,
    mode text,
    capacity integer,
    paths text[],
    run_id text,
    wait_seconds integer,
    unless_completed boolean,
    metadata text,
    request_id text,
    process_session_id uuid,
    max_attempts integer,
    priority integer, -- null for 0
    supersede bigint
);

-- Writes a grant: single, queued or part of a batch. The caller holds the resource's lock, and has found
-- room and charged the unit.
create function write_grant(
    p_project uuid, p_key uuid, request acquire_request, p_lease uuid, p_token bigint, p_now timestamptz,
    p_slot integer, p_capacity integer, p_cover path_multirange, p_attempt integer,
    -- From the resource's row:
    p_max_hold_seconds integer, p_lock_delay_seconds integer, p_ttls recent_ttls, p_last_token bigint,
    p_taken_slots bit(1000) default null -- including this lease's slot; null clears the count
) returns timestamptz -- when it expires
language plpgsql as $$
declare
    v_expires_at timestamptz := p_now + seconds(least(request.ttl_seconds, p_max_hold_seconds));
    v_claim_seconds integer := claim_seconds(request.ttl_seconds, p_max_hold_seconds, p_lock_delay_seconds);
begin
    if is_ttl_recorded(p_ttls, v_claim_seconds, p_now) then
        update resources set last_token = p_token, taken_slots = p_taken_slots
        where project_id = p_project and name = request.resource;
    else
        p_ttls := use_ttl(p_project, request.resource, p_ttls, v_claim_seconds, p_now, p_last_token = 0);
        update resources set last_token = p_token, taken_slots = p_taken_slots, ttls = p_ttls
        where project_id = p_project and name = request.resource;
    end if;
    insert into leases (project_id, id, resource, token, slot, capacity, mode, paths, cover, run_id, ttl_seconds,
                        agent_id, metadata, process_session_id, granted_at, expires_at, key_id, attempt)
    values (p_project, p_lease, request.resource, p_token, p_slot, p_capacity, request.mode, request.paths, p_cover,
            request.run_id, request.ttl_seconds, request.agent_id, request.metadata::json, request.process_session_id,
            p_now, v_expires_at, p_key, p_attempt);
    return v_expires_at;
end $$;

-- One attempt at a lease. With `wait_ms` above 0, an attempt that finds no room takes a ticket
-- instead of being denied, and the node calls again when it is woken or the time is up.
--
-- The body is a fast path for the two commonest grants: an exclusive lease on a name that is new or whose last
-- exclusive lease was released, and a free slot of a semaphore that has had a grant. There must be no paths, run,
-- checkpoint or freeze, no policy other than a pinned capacity, nobody ahead in the queue, and nobody waiting for a
-- change. Every other call goes to acquire_in_full(). By then the fast path has written at most the resource's empty
-- row or its count of slots. It looks for no receipt: see run_group().
create function acquire(call call, request acquire_request) returns reply
language plpgsql as $$
declare
    locked record;
    v_is_queued boolean;
    v_taken_slots bit(1000);
    v_slot integer := 0;
    v_capacity integer := 1;
    v_may_pause boolean;
    v_now timestamptz;
    v_token bigint;
    v_floor bigint;
    v_expires_at timestamptz;
    v_cap bigint;
    v_units_left bigint;
    v_per_minute integer;
    v_burst integer;
    v_hand_over hand_over;
    v_unused boolean; -- An assignment costs a fraction of `perform`.
begin
    <<fast_path>>
    begin
        exit fast_path when request.unless_completed
                         or num_nonnulls(request.paths, request.run_id, request.priority, request.supersede, call.has_receipt) > 0;
        -- Each column that a statement returns costs as much to set up as reading a row.
        if request.mode = 'exclusive' then
            select case when mode = 'exclusive' and not (capacity_is_open or has_rules(res) or has_observers(res))
                        then last_token end as last_token, ttls, queued_until
            into locked from resources res where project_id = call.project_id and name = request.resource for update;
            if not found then
                insert into resources (project_id, name, kept_from) values (call.project_id, request.resource, clock())
                on conflict do nothing returning last_token, ttls, queued_until into locked;
            end if;
        else
            exit fast_path when request.mode <> 'semaphore';
            select last_token, ttls, queued_until, capacity, taken_slots, slots_counted_until into locked from resources res
            where project_id = call.project_id and name = request.resource
              and mode = 'semaphore' and capacity = coalesce(pinned_capacity, request.capacity)
              and num_nonnulls(max_hold_seconds, lock_delay_seconds, frozen) = 0 and not (capacity_is_open or has_observers(res))
            for update;
        end if;
        exit fast_path when locked.last_token is null;

        v_is_queued := locked.queued_until > clock_timestamp();
        if v_is_queued then
            -- A waiter on a dead node still counts here. acquire_in_full() then skips it.
            exit fast_path when (
                select seat_id = call.seat_id from tickets
                where project_id = call.project_id and resource = request.resource and lies_ahead(present_until)
                order by place limit 1) is not true;
        end if;

        v_now := clock();
        select token_floor, monthly_units, calls_per_minute, burst, (select may_pause(recovery) from recovery)
        into v_floor, v_cap, v_per_minute, v_burst, v_may_pause
        from standing_at(call.project_id, call.key_id, v_now) where refusal is null;
        exit fast_path when not found;
        v_token := next_token(locked.last_token, v_now, v_floor);
        if v_may_pause then
            exit fast_path when is_held_back(call, request.resource, v_token);
        end if;

        if request.mode = 'semaphore' then
            v_capacity := locked.capacity;
            v_taken_slots := locked.taken_slots;
            if v_taken_slots is null or locked.slots_counted_until <= v_now then
                v_taken_slots := recount_slots(call.project_id, request.resource, v_now);
            end if;
            exit fast_path when (bit_count(v_taken_slots) < v_capacity) is not true;
            v_slot := strpos(v_taken_slots::text, '0') - 1; -- A search of the bits themselves is slower.
            v_taken_slots := set_bit(v_taken_slots, v_slot, 1);
            perform from leases
            where project_id = call.project_id and resource = request.resource and slot = v_slot
              and end_reason <> 'released' and taken_over_at is null;
            exit fast_path when found;
        elsif locked.last_token > 0 then
            -- An exclusive lease with no cover was the only holder, so once its slot is free, all slots are.
            select token, agent_id, end_reason::text, outcome::text, run_id, null::json into v_hand_over from leases
            where project_id = call.project_id and resource = request.resource and token = locked.last_token
              and mode = 'exclusive' and cover is null and end_reason = 'released' and not holds_slot;
            exit fast_path when not found;
            perform from progress
            where project_id = call.project_id and resource = request.resource and run_id = '' and checkpoint_token is not null;
            exit fast_path when found;
        end if;

        v_units_left := add_units(call.project_id, v_now, v_cap, 1);
        exit fast_path when v_units_left is null;

        v_unused := write_receipt(call, request.request_id, v_now, p_filled_input => coalesce(request.capacity, v_capacity));
        v_expires_at := write_grant(call.project_id, call.key_id, request, call.new_lease_ids[1], v_token, v_now, v_slot, v_capacity,
                                    null, null, null, null, locked.ttls, locked.last_token, v_taken_slots);
        if v_is_queued then
            perform vacate_place(call, request);
        end if;
        return reply_of(case when v_cap is not null then v_units_left end, v_per_minute, v_burst, p_granted => array[
            (call.new_lease_ids[1], v_token, v_slot, v_capacity, v_now, v_expires_at, false, null, v_hand_over, request.resource, null)::granted],
            p_units_charged => 1, p_charged_at => v_now);
    end;
    return acquire_in_full(call, request);
end $$;
