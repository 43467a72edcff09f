-- Why a lease has ended by `p_now`, even if its expiry is not recorded yet. Null while it is live.
create function end_reason_at(lease leases, p_now timestamptz) returns text
language sql immutable as $$
    select coalesce(lease.end_reason, case when lease.expires_at <= p_now then 'expired' end)
$$;

-- When the lease's slot would be free, had the clock never jumped.
create function slot_due_at(lease leases, res resources) returns timestamptz
language sql stable as $$
    select coalesce(lease.slot_free_at, lease.expires_at + seconds(coalesce(res.lock_delay_seconds, 0)))
$$;

-- When the lease's slot will be free, unless the lease is renewed or released. The holder counts real time, so if the
-- clock has jumped ahead, the slot is kept longer by the size of the jump. No lease is rewritten for a jump, so a jump
-- that is corrected leaves no trace.
create function slot_frees_at(lease leases, res resources, caller standing) returns timestamptz
language sql stable as $$
    select case when lease.granted_at < caller.jumped_at
                then after_jump(slot_due_at(lease, res), lease.granted_at,
                                case when lease.end_reason is distinct from 'released' then res.ttls end, -- not for a minimum hold
                                caller.jumped_at, caller.jump)
                else slot_due_at(lease, res) end + coalesce(caller.clock_lead, '0')
$$;

-- `p_jump` is the sum of all recent jumps, and may be far too large. So the result is capped: at the last jump, the
-- holder had no more time left than the lease's whole life, or than the name's longest TTL.
create function after_jump(p_due_at timestamptz, p_granted_at timestamptz, p_ttls recent_ttls, p_jumped_at timestamptz, p_jump interval)
returns timestamptz
language plpgsql stable as $$
begin
    return greatest(p_due_at, least(
        p_due_at + p_jump, p_jumped_at + least(p_due_at - p_granted_at, seconds(longest_ttl(p_ttls)))));
end $$;

create function count_slots(res resources, caller standing) returns occupancy
language plpgsql stable as $$
declare
    v_now timestamptz := caller.now;
    v_slots integer[];
    v_held_as_lock boolean;
    v_unsettled boolean;
    v_has_ended boolean;
    v_capacity integer;
    v_taken integer;
    v_pause pause := case when caller.may_pause then find_pause(res, caller) end;
begin
    -- Usually all leases are live, and then slot_frees_at() need not run for each of a thousand holders.
    if res.last_token > 0 then
        select array_agg(slot), bool_or(mode <> 'semaphore'), bool_or(end_reason is not null or expires_at <= v_now)
        into v_slots, v_held_as_lock, v_has_ended
        from (select slot, mode, end_reason, expires_at from leases
              where project_id = res.project_id and resource = res.name and holds_slot order by slot) held;
    end if;
    if v_has_ended then
        select array_agg(slot) filter (where taken), bool_or(is_lock and taken), bool_or(expired or not taken)
        into v_slots, v_held_as_lock, v_unsettled
        from (select slot, mode <> 'semaphore' as is_lock, end_reason is null and expires_at <= v_now as expired,
                     slot_frees_at(lease, res, caller) > v_now as taken
              from leases lease where project_id = res.project_id and resource = res.name and holds_slot
              order by slot) held;
    end if;
    -- While an exclusive or a shared lease has a slot, the capacity is 1, even if a policy has
    -- pinned a higher one since.
    v_capacity := case when v_held_as_lock then 1 else coalesce(res.pinned_capacity, res.capacity, 1) end;
    v_taken := coalesce(cardinality(v_slots), 0);
    return (v_capacity, v_taken, v_slots,
            case when is_paused(v_pause) or is_frozen(res) then 0 else greatest(v_capacity - v_taken, 0) end,
            coalesce(v_unsettled, false), coalesce(v_has_ended, false), v_pause);
end $$;

-- A binary search: up to the first gap, each slot's number is its position.
create function lowest_free_slot(p_taken_slots integer[]) returns integer
language plpgsql immutable as $$
declare
    v_low integer := 0;
    v_high integer := cardinality(p_taken_slots);
    v_middle integer;
begin
    while v_low < v_high loop
        v_middle := (v_low + v_high) / 2;
        if p_taken_slots[v_middle + 1] = v_middle then
            v_low := v_middle + 1;
        else
            v_high := v_middle;
        end if;
    end loop;
    return v_low;
end $$;

-- When a slot will be free if nobody renews or releases. For a frozen name, when to try again. Null
-- if there is room now.
create function room_at(res resources, caller standing, slots occupancy) returns timestamptz
language plpgsql stable as $$
declare
    v_slot_free_at timestamptz;
begin
    if slots.taken >= slots.capacity then
        select slot_frees_at(lease, res, caller) into v_slot_free_at
        from leases lease where lease.project_id = res.project_id and lease.resource = res.name and lease.holds_slot
        order by 1 desc offset slots.capacity - 1 limit 1;
    end if;
    return greatest(v_slot_free_at, (slots.pause).until, frozen_retry_at(res, caller));
end $$;

-- For `retry_after_seconds`: whole, and at least 1.
create function seconds_until(p_time timestamptz, caller standing) returns bigint
language sql stable as $$ select greatest(ceil(extract(epoch from p_time - caller.now))::bigint, 1) $$;

-- Records a locked resource's expired leases and freed slots, so that a clock that steps back cannot revive them.
-- Returns whether there was anything to record.
create function settle(res resources, caller standing) returns boolean
language plpgsql as $$
declare
    v_now timestamptz := caller.now;
    v_expired leases[] := array(
        select lease from leases lease
        where project_id = res.project_id and resource = res.name and holds_slot and end_reason is null and expires_at <= v_now);
begin
    if cardinality(v_expired) > 0 then
        insert into lease_ends values ('expired', cardinality(v_expired));
        perform record_incident(lease) from unnest(v_expired) lease;
        perform record_failure(lease)
        from (select distinct on (run_id) lease from unnest(v_expired) lease order by run_id, token desc) latest;
    end if;
    update leases lease
    set end_reason = coalesce(lease.end_reason, 'expired'),
        ended_at = coalesce(lease.ended_at, lease.expires_at),
        slot_free_at = slot_due_at(lease, res),
        holds_slot = slot_frees_at(lease, res, caller) > v_now
    where lease.project_id = res.project_id and lease.resource = res.name and lease.holds_slot
      and case when lease.end_reason is null then lease.expires_at else slot_frees_at(lease, res, caller) end <= v_now;
    return found;
end $$;

-- Frees the slot that an ended lease keeps empty.
create function free_slot(res resources, caller standing, p_lease uuid) returns void
language plpgsql as $$
begin
    update leases set holds_slot = false, slot_free_at = caller.now
    where project_id = res.project_id and id = p_lease and unindexed(holds_slot);
    if found then
        perform void_slot_count(res.project_id, res.name), wake(res, caller);
    end if;
end $$;

-- A semaphore's row keeps a recent count of its slots, so that the fast path need not read a thousand holders.
--
-- The count must include every taken slot, so write_grant() either adds the new slot or clears the count. Whatever
-- frees a slot must remove it or clear the count, or the next holder might not get the lowest slot. The count is used
-- only to grant, and never to deny.

-- Needs the resource's lock. Returns null if a slot is due to be freed, or is held as a lock. The count is valid until
-- the first slot falls due, and for a second at most, which is the shortest TTL of a lease granted meanwhile.
create function recount_slots(p_project uuid, p_name text, p_now timestamptz) returns bit(1000)
language plpgsql as $$
declare
    v_taken_slots bit(1000);
    v_until timestamptz;
begin
    select case when bool_and(mode = 'semaphore') is not false then coalesce(bit_or(set_bit(b''::bit(1000), slot, 1)), b''::bit(1000)) end,
           least(min(coalesce(slot_free_at, expires_at)), p_now + interval '1 second')
    into v_taken_slots, v_until
    from leases where project_id = p_project and resource = p_name and holds_slot;
    if v_taken_slots is null or v_until <= p_now then
        return null;
    end if;
    update resources set taken_slots = v_taken_slots, slots_counted_until = v_until where project_id = p_project and name = p_name;
    return v_taken_slots;
end $$;

create function void_slot_count(p_project uuid, p_name text) returns void
language plpgsql as $$
begin
    update resources set taken_slots = null where project_id = p_project and name = p_name and taken_slots is not null;
end $$;
