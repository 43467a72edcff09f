-- Status, and each attempt of a wait (`p_wait_ms` not null). While the resource is busy and time
-- is left, it asks for a notification instead of answering.
create function status(p_project uuid, p_key uuid, p_resource text, p_wait_ms integer) returns reply
language plpgsql as $$
declare
    r resources;
    s standing;
    o occupancy;
    v_status json;
begin
    if p_wait_ms > 0 then
        -- Under the lock, no release can fall between the look and the request to be told.
        r := lock_known_resource(p_project, p_resource);
    end if;
    s := read_standing(p_project, p_key);
    if s.refusal is not null then
        return refuse_caller(s);
    end if;
    if p_wait_ms > 0 then
        o := count_slots(r, s);
        if not has_turn(o, queue_head(r, o)) then
            if quota_spent(s) then
                return refuse_over_quota(s);
            end if;
            update resources
            set watched_until = greatest(watched_until, clock_timestamp() + p_wait_ms * interval '1 millisecond')
            where project_id = r.project_id and name = r.name;
            perform set_config('synchronous_commit', 'off', true);
            return keep_waiting(s);
        end if;
    end if;
    v_status := status_json(s, p_resource, 100, p_wait_ms is not null);
    return case when charge(s, 1) then answer(s, v_status) else refuse_over_quota(s) end;
end $$;
