-- A node's poll for all of its waiters on one resource. It says whom to wake, and when the answer will change even if
-- no call arrives. It takes no lock and decides nothing.
create function peek_queue(p_project uuid, p_resource text) returns json
language plpgsql stable as $$
declare
    caller standing := read_standing(p_project, null);
    res resources;
    slots occupancy;
    v_head bigint[];
    v_room_at timestamptz;
begin
    select * into res from resources where project_id = p_project and name = p_resource;
    slots := count_slots(res, caller);
    v_head := queue_head(res, slots);
    v_room_at := room_at(res, caller, slots);
    if has_path_waiters(res) then
        -- The end of any lease may let a waiter in. So may the departure of another waiter, for
        -- which no notification is sent.
        select least(v_room_at, caller.now + interval '700 milliseconds', min(slot_frees_at(lease, res, caller)))
        into v_room_at from leases lease
        where project_id = p_project and resource = p_resource and holds_slot
          and slot_frees_at(lease, res, caller) > caller.now;
    end if;
    return json_build_object(
        'waiters', due_waiters(res, caller, slots, v_head) || array(
            select seat_id from tickets where project_id = p_project and resource = p_resource and place = dismissed_place()),
        'available', has_turn(slots, v_head),
        'room_in_ms', ms_between(caller.now, v_room_at) + 1);
end $$;
