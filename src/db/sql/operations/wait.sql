create type wait_request as (resource text, changed_since text);

-- Each attempt of a wait. While the resource is busy and time is left, it asks for a notification
-- instead of answering.
create function wait(call call, request wait_request) returns reply
language plpgsql as $$
declare
    res resources;
    caller standing;
    slots occupancy;
begin
    if request.changed_since is not null then
        return wait_for_change(call, request);
    elsif call.wait_ms > 0 then
        -- The lock keeps a release from slipping in between the check and the update of `watched_until`.
        res := lock_known_resource(call.project_id, request.resource);
    end if;
    caller := read_standing(call);
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    if call.wait_ms > 0 then
        slots := count_slots(res, caller);
        if not has_turn(slots, queue_head(res, slots)) then
            if lacks_units(caller, 1) then
                return refuse_over_quota(caller);
            end if;
            update resources
            set watched_until = greatest(watched_until, clock_timestamp() + call.wait_ms * interval '1 millisecond')
            where project_id = res.project_id and name = res.name;
            return keep_waiting(caller);
        end if;
    end if;
    return answer_for_a_unit(caller, status_json(caller, request.resource, 100, true));
end $$;

-- Each attempt of a wait for a change. Most attempts take no lock, since one update of `observed_until` asks for
-- notifications for all callers.
create function wait_for_change(call call, request wait_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_until timestamptz := clock_timestamp() + call.wait_ms * interval '1 millisecond';
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    if call.wait_ms > 0
       and (read_version(call.project_id, request.resource, caller.now)).version = request.changed_since then
        if lacks_units(caller, 1) then
            return refuse_over_quota(caller);
        end if;
        update resources set observed_until = v_until + interval '15 seconds'
        where project_id = call.project_id and name = request.resource
          and (observed_until > v_until and lies_ahead(observed_until)) is not true;
        -- A change that got the lock before this update sent no notification, so look again.
        return case when found then wait_for_change(call, request) else keep_waiting(caller) end;
    end if;
    return answer_for_a_unit(caller, status_json(caller, request.resource, 100, true, request.changed_since));
end $$;

create type charge_wait_request as (status text);

-- Charges a wait for a change. The node already has the answer, from one poll for all such waits on the resource. The
-- reply repeats the status, because the node reads it there for the usage breakdown.
create function charge_wait(call call, request charge_wait_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer_for_a_unit(caller, to_json(request));
end $$;
