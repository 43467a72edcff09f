-- How a lease has ended by now, recorded or not. Null while it is live.
create function end_reason_at(l leases, p_now timestamptz) returns text
language sql immutable as $$
    select coalesce(l.end_reason, case when l.expires_at <= p_now then 'expired' end)
$$;

-- When the lease's slot will be free, unless it is renewed or released.
create function slot_frees_at(l leases, p_lock_delay_seconds integer) returns timestamptz
language sql stable as $$
    select coalesce(l.slot_free_at, l.expires_at + seconds(coalesce(p_lock_delay_seconds, 0)))
$$;

create function count_slots(r resources, s standing) returns occupancy
language plpgsql stable as $$
declare
    o occupancy;
    v_held_exclusively boolean;
begin
    select count(*) filter (where free_at > s.now),
           coalesce(bool_or(mode = 'exclusive' and free_at > s.now), false),
           coalesce(bool_or(free_at <= s.now or (end_reason is null and expires_at <= s.now)), false)
    into o.taken, v_held_exclusively, o.unsettled
    from (select l.mode, l.end_reason, l.expires_at, slot_frees_at(l, r.lock_delay_seconds) as free_at
          from leases l where l.project_id = r.project_id and l.resource = r.name and l.holds_slot) held;
    -- An exclusive holder was promised the resource alone, whatever has been pinned since.
    o.capacity := case when v_held_exclusively then 1 else coalesce(r.pinned_capacity, r.capacity, 1) end;
    o.free := case when s.paused_until > s.now then 0 else greatest(o.capacity - o.taken, 0) end;
    return o;
end $$;

-- When time alone will have made room. Null if there is room now.
create function room_at(r resources, s standing, o occupancy) returns timestamptz
language plpgsql stable as $$
declare
    v_slot_free_at timestamptz;
begin
    if o.taken >= o.capacity then
        select slot_frees_at(l, r.lock_delay_seconds) into v_slot_free_at
        from leases l where l.project_id = r.project_id and l.resource = r.name and l.holds_slot
        order by 1 desc offset o.capacity - 1 limit 1;
    end if;
    return greatest(v_slot_free_at, case when s.paused_until > s.now then s.paused_until end);
end $$;

create function retry_after_seconds(r resources, s standing, o occupancy) returns bigint
language sql stable as $$
    select greatest(ceil(extract(epoch from room_at(r, s, o) - s.now))::bigint, 1)
$$;

-- Records what time has done to a locked resource, so that no clock step can undo it.
create function settle(r resources, p_now timestamptz) returns void
language plpgsql as $$
begin
    update leases l
    set end_reason = coalesce(l.end_reason, 'expired'),
        ended_at = coalesce(l.ended_at, l.expires_at),
        slot_free_at = slot_frees_at(l, r.lock_delay_seconds),
        holds_slot = slot_frees_at(l, r.lock_delay_seconds) > p_now
    where l.project_id = r.project_id and l.resource = r.name and l.holds_slot
      and ((l.end_reason is null and l.expires_at <= p_now) or l.slot_free_at <= p_now);
end $$;

-- Records the end of a lease that a call tried to use, and the attempt.
create function note_stale_attempt(r resources, s standing, p_lease uuid, p_call text, p_operation text default null)
returns void
language plpgsql as $$
begin
    perform settle(r, s.now);
    update leases
    set stale_attempts = stale_attempts + 1,
        recent_stale_attempts = recent_stale_attempts[greatest(cardinality(recent_stale_attempts) - 8, 1):]
            || jsonb_build_object('at', s.now, 'call', p_call, 'operation', p_operation)
    where project_id = r.project_id and id = p_lease;
end $$;

-- Frees the slot that an ended lease keeps empty.
create function free_slot(r resources, s standing, p_lease uuid) returns void
language plpgsql as $$
begin
    update leases set holds_slot = false, slot_free_at = s.now
    where project_id = r.project_id and id = p_lease and holds_slot;
    if found then
        perform wake(r, s);
    end if;
end $$;
