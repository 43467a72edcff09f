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
