-- A node's poll for all of its waiters on one resource: whom to wake, and when time alone will
-- change the answer. It takes no lock and decides nothing.
create function peek_queue(p_project uuid, p_resource text) returns json
language plpgsql stable as $$
declare
    s standing := read_standing(p_project, null);
    r resources;
    o occupancy;
    v_head bigint[];
begin
    select * into r from resources where project_id = p_project and name = p_resource;
    o := count_slots(r, s);
    v_head := queue_head(r, o);
    return json_build_object(
        'waiters', due_waiters(r, o, v_head),
        'available', has_turn(o, v_head),
        'room_in_ms', ms_between(s.now, room_at(r, s, o)) + 1);
end $$;
