-- The counter gives the order. The clock and the floor carry it past tokens that were forgotten.
create function next_token(p_last bigint, p_now timestamptz, p_floor bigint) returns bigint
language sql stable as $$ select greatest(p_last + 1, (extract(epoch from p_now) * 1000000)::bigint, p_floor + 1) $$;

-- Writes a lease. The caller holds the resource's lock and has found room.
create function grant_lease(r resources, s standing, o occupancy, t terms, p_lease uuid) returns leases
language plpgsql as $$
declare
    l leases;
    v_slot integer := case when o.taken = 0 then 0 else lowest_free_slot(o.taken_slots) end;
    v_token bigint := next_token(r.last_token, s.now, s.token_floor);
begin
    if o.unsettled then
        perform settle(r, s.now);
    end if;
    if r.last_token > 0 then
        update leases set taken_over_at = s.now
        where project_id = r.project_id and resource = r.name and slot = v_slot
          and end_reason <> 'released' and taken_over_at is null;
    end if;
    update resources set last_token = v_token, capacity = t.capacity, mode = t.mode
    where project_id = r.project_id and name = r.name;
    insert into leases (project_id, id, resource, token, slot, capacity, mode, ttl_seconds,
                        agent_id, metadata, process_session_id, granted_at, expires_at)
    values (r.project_id, p_lease, r.name, v_token, v_slot, t.capacity, t.mode, t.ttl_seconds,
            t.agent_id, t.metadata, t.process_session_id, s.now,
            s.now + seconds(least(t.ttl_seconds, r.max_hold_seconds)))
    returning * into l;
    return l;
end $$;

create function refuse_capacity(r resources, s standing) returns reply
language sql as $$
    select refuse_with(s, json_build_object(
        'status', 'CAPACITY_CONFLICT', 'resource', r.name, 'capacity', coalesce(r.pinned_capacity, r.capacity),
        'message', case when r.pinned_capacity is null
            then format('the resource is in use with capacity %s; ask for that capacity', r.capacity)
            else format('a policy pins the capacity at %s; ask for mode semaphore', r.pinned_capacity) end))
$$;

-- The refusal for work that has been done; null if it has not.
create function completed_json(r resources) returns json
language sql stable as $$
    select json_build_object(
        'status', 'COMPLETED', 'resource', r.name,
        'message', 'this work has been completed; there is nothing to do',
        'receipt', json_build_object('outcome', 'completed', 'result', result, 'agent_id', agent_id,
                                     'fencing_token', token::text, 'completed_at', completed_at))
    from completions where project_id = r.project_id and resource = r.name
$$;
