-- Writes a lease. The caller holds the resource's lock and has found room.
create function grant_lease(r resources, s standing, o occupancy, t terms, p_lease uuid) returns leases
language plpgsql as $$
declare
    l leases;
    v_slot integer := case when o.taken = 0 then 0 else lowest_free_slot(o.taken_slots) end;
    -- The counter gives the order. The clock and the floor carry it past tokens that were forgotten.
    v_token bigint := greatest(
        r.last_token + 1, (extract(epoch from s.now) * 1000000)::bigint, s.token_floor + 1);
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

-- With `p_hand_over`, an exclusive grant also says where its predecessor stopped.
create function grant_json(l leases, s standing, p_replayed boolean, p_hand_over boolean) returns json
language plpgsql as $$
declare
    v_checkpoint json;
    v_previous json;
begin
    if p_hand_over and l.mode = 'exclusive' then
        select (select json_build_object('data', data, 'fencing_token', token::text, 'saved_at', saved_at)
                from checkpoints where project_id = l.project_id and resource = l.resource),
               (select json_build_object('agent_id', agent_id, 'fencing_token', token::text,
                                         'reason', end_reason, 'outcome', outcome)
                from leases where project_id = l.project_id and resource = l.resource and token < l.token
                order by token desc limit 1)
        into v_checkpoint, v_previous;
    end if;
    return json_build_object(
        'status', 'GRANTED', 'lease_id', l.id, 'resource', l.resource, 'fencing_token', l.token::text,
        'expires_at', l.expires_at, 'valid_for_ms', ms_between(s.now, l.expires_at),
        'slot', l.slot, 'mode', l.mode, 'capacity', l.capacity, 'replayed', p_replayed,
        'checkpoint', v_checkpoint, 'previous', v_previous);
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
