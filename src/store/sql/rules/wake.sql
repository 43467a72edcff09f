create function has_watchers(r resources) returns boolean
language sql as $$ select coalesce(r.watched_until > clock_timestamp(), false) $$;

-- The waiters whose next attempt would be decided: those with a turn, and those told to stop by
-- a completion.
create function due_waiters(r resources, o occupancy, p_head bigint[]) returns uuid[]
language plpgsql stable as $$
declare
    v_due uuid[] := '{}';
begin
    if cardinality(p_head) = 0 then
        return v_due;
    end if;
    if o.free > 0 then
        v_due := array(select waiter_id from present_tickets
                       where project_id = r.project_id and resource = r.name
                         and place <= p_head[cardinality(p_head)] order by place);
    end if;
    if exists (select from completions where project_id = r.project_id and resource = r.name) then
        v_due := v_due || array(select waiter_id from present_tickets
                                where project_id = r.project_id and resource = r.name and unless_completed
                                order by place limit 1000);
    end if;
    return v_due;
end $$;

-- A hint only: nodes also poll. The first 100 waiters fit a payload; a poll finds the others.
create function notify_nodes(r resources, p_waiters uuid[], p_available boolean) returns void
language sql as $$
    select pg_notify('fencepost_wake', json_build_object(
        'project_id', r.project_id, 'resource', r.name,
        'waiters', p_waiters[1:100], 'available', p_available)::text)
$$;

-- Called after a slot or a place has been freed. NOTIFY takes a cluster-wide lock at commit, so
-- it is sent only if it wakes someone.
create function wake(r resources, s standing) returns void
language plpgsql as $$
declare
    o occupancy;
    v_head bigint[];
    v_due uuid[];
    v_tell_watchers boolean := has_watchers(r);
begin
    if not v_tell_watchers and not has_queue(r) then
        return;
    end if;
    o := count_slots(r, s);
    v_head := queue_head(r, o);
    v_due := due_waiters(r, o, v_head);
    v_tell_watchers := v_tell_watchers and has_turn(o, v_head);
    if v_tell_watchers then
        -- A watcher that finds the resource busy again sets this anew.
        update resources set watched_until = null where project_id = r.project_id and name = r.name;
    end if;
    if v_tell_watchers or cardinality(v_due) > 0 then
        perform notify_nodes(r, v_due, v_tell_watchers);
    end if;
end $$;
