-- Adding 1 keeps the tokens in order. The clock and the floor keep them above tokens that the database has forgotten.
create function next_token(p_last bigint, p_now timestamptz, p_floor bigint) returns bigint
language sql stable as $$ select greatest(p_last + 1, (date_part('epoch', p_now) * 1000000)::bigint, p_floor + 1) $$;

-- A resource is used either as a semaphore or as a lock, which may have shared holders.
create function resource_mode(p_lease_mode text) returns text
language sql immutable as $$ select case p_lease_mode when 'semaphore' then 'semaphore' else 'exclusive' end $$;

-- Calls write_grant(), and handles the cases that the fast path leaves out: the grant changes the resource's mode or
-- capacity, the slot's last holder did not release it, or a call waits for the resource to change.
create function grant_slot(
    call call, request acquire_request, res resources, caller standing,
    p_lease uuid, p_slot integer, p_capacity integer, p_cover path_multirange
) returns granted
language plpgsql as $$
declare
    v_token bigint := next_token(res.last_token, caller.now, caller.token_floor);
    v_attempt integer := case when request.unless_completed then count_attempt(request, caller, v_token) end;
    v_expires_at timestamptz := write_grant(
        res.project_id, call.key_id, request, p_lease, v_token, caller.now, p_slot, p_capacity, p_cover, v_attempt,
        res.max_hold_seconds, res.lock_delay_seconds, res.ttls, res.last_token);
    v_is_takeover boolean;
begin
    if (res.capacity, res.mode) <> (p_capacity, resource_mode(request.mode)) or res.capacity_is_open
       or (request.paths is not null and not res.is_tree) then
        update resources
        set capacity = p_capacity, mode = resource_mode(request.mode), is_tree = is_tree or request.paths is not null,
            capacity_is_open = capacity_is_open and request.capacity is null
        where project_id = res.project_id and name = res.name;
    end if;
    if res.last_token > 0 then
        update leases set taken_over_at = caller.now
        where project_id = res.project_id and resource = res.name and slot = p_slot
          and end_reason <> 'released' and taken_over_at is null
        returning cover is null into v_is_takeover; -- With a cover, the same slot does not mean the same work.
        -- The new holder continues work that has no run id. Its failure is closed now, since a
        -- leader may never release.
        if found then
            delete from failures where project_id = res.project_id and resource = res.name and run_id = '';
        end if;
        if v_is_takeover then
            perform add_incident_counts(res.project_id, p_takeovers => 1);
        end if;
    end if;
    if has_observers(res) then
        perform announce_change(res);
    end if;
    return (p_lease, v_token, shown_slot(p_slot, p_cover), p_capacity, caller.now, v_expires_at, false, v_attempt,
            null, res.name, null)::granted;
end $$;

create function replayed_grant(res resources, caller standing, p_lease uuid) returns granted
language plpgsql as $$
begin
    perform report_rise(res.project_id, res.name, res.ttls);
    return (select (id, token, shown_slot(slot, cover), capacity,
                    valid_from(granted_at, expires_at, caller.now, res.ttls, 0), expires_at, true, attempt,
                    null, resource, null)::granted
            from leases where project_id = caller.project_id and id = p_lease);
end $$;

-- A whole exclusive grant also says where its predecessor stopped.
create function with_hand_over(request acquire_request, caller standing, p_granted granted) returns granted
language plpgsql as $$
declare
    v_granted granted := p_granted;
    v_hand_over hand_over;
    v_saved progress;
begin
    if is_whole_exclusive(request.mode, request.paths) then
        select token, agent_id, end_reason, outcome, run_id, null into v_hand_over from leases
        where project_id = caller.project_id and resource = request.resource and token < p_granted.token
        order by token desc limit 1;
        v_saved := find_progress(caller.project_id, request.resource, request.run_id);
        if v_saved.checkpoint_token is not null then
            perform note_use(v_saved, caller.now);
            v_hand_over.checkpoint := checkpoint_json(v_saved);
        end if;
        v_granted.hand_over := case when not v_hand_over is null then v_hand_over end;
    end if;
    return v_granted;
end $$;
