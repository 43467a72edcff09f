-- Replaces a policy. All nulls delete it.
create function set_policy(
    p_project uuid, p_key uuid, p_resource text,
    p_capacity integer, p_max_hold_seconds integer, p_lock_delay_seconds integer
) returns reply
language plpgsql as $$
declare
    r resources := lock_resource(p_project, p_resource);
    s standing := read_standing(p_project, p_key);
begin
    if s.refusal is not null then
        perform discard_if_unused(r);
        return refuse_caller(s);
    end if;
    -- Leases that have already expired keep the lock delay under which they did.
    perform settle(r, s.now);
    update resources
    set pinned_capacity = p_capacity,
        max_hold_seconds = p_max_hold_seconds,
        lock_delay_seconds = p_lock_delay_seconds,
        -- A semaphore in use stays at its last pinned size when the policy goes.
        capacity = case when mode = 'semaphore' then coalesce(p_capacity, capacity) else capacity end
    where project_id = p_project and name = p_resource
    returning * into r;
    perform wake(r, s);
    perform discard_if_unused(r);
    return answer(s, policy_json(r, p_resource));
end $$;
