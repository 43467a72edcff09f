-- Whether a call may be waiting for the resource to become available.
create function has_watchers(res resources) returns boolean
language sql as $$ select coalesce(res.watched_until > clock_timestamp(), false) $$;

-- Whether a call may be waiting for the resource's version to change.
create function has_observers(res resources) returns boolean
language sql as $$ select res.observed_until is not null and res.observed_until > clock_timestamp() $$;

-- The waiters to wake: those whose turn has come, those whose obstacle has gone, and those with unless_completed whose
-- run has been completed.
create function due_waiters(res resources, caller standing, slots occupancy, p_head bigint[]) returns uuid[]
language plpgsql stable as $$
declare
    v_due uuid[] := '{}';
begin
    if cardinality(p_head) = 0 then
        return v_due;
    end if;
    if slots.free > 0 then
        v_due := array(select seat_id from present_tickets
                       where project_id = res.project_id and resource = res.name
                         and place <= p_head[cardinality(p_head)] order by place);
    end if;
    if has_path_waiters(res) then
        v_due := v_due || unblocked_waiters(res, caller, slots);
    end if;
    if res.last_completed_at is not null then
        v_due := v_due || array(
            select seat_id from present_tickets ticket
            where project_id = res.project_id and resource = res.name and unless_completed
              and (select completed_token is not null from progress
                   where project_id = res.project_id and resource = res.name and run_id = coalesce(ticket.run_id, ''))
            order by place limit 1000);
    end if;
    return v_due;
end $$;

-- A notification is only a hint, since nodes also poll. It names the first 100 waiters, and the poll finds the others.
create function notify_nodes(res resources, p_waiters uuid[], p_available boolean, p_changed boolean default false) returns void
language plpgsql as $$
begin
    -- Another database of the server can fill the queue. The commit would then fail, and with it the whole group.
    if pg_notification_queue_usage() >= 0.5 then
        return;
    end if;
    -- The commit takes a lock for the notification, and a failure there would fail the whole group.
    perform set_config('lock_timeout', '4s', true), pg_notify('fencepost_wake', json_build_object(
        'project_id', res.project_id, 'resource', res.name,
        'waiters', p_waiters[1:100], 'available', p_available, 'changed', p_changed)::text);
end $$;

-- Called after whatever changes the resource's version, other than time.
create function announce_change(res resources) returns void
language plpgsql as $$
begin
    if has_observers(res) then
        perform notify_nodes(res, '{}', false, true);
    end if;
end $$;

-- Called after a slot or a place has been freed. NOTIFY takes a cluster-wide lock at commit, so it is sent only if it
-- wakes someone. The waiter `p_follower` is not notified: the result says whether it is due.
create function wake(res resources, caller standing, p_follower uuid default null) returns boolean
language plpgsql as $$
declare
    slots occupancy;
    v_head bigint[];
    v_due uuid[];
    v_tell_watchers boolean := has_watchers(res);
begin
    if not v_tell_watchers and not has_queue(res) then
        return false;
    end if;
    slots := count_slots(res, caller);
    v_head := queue_head(res, slots);
    v_due := due_waiters(res, caller, slots, v_head);
    v_tell_watchers := v_tell_watchers and has_turn(slots, v_head);
    if v_tell_watchers then
        -- A watcher that finds the resource busy sets `watched_until` again.
        update resources set watched_until = null where project_id = res.project_id and name = res.name;
    end if;
    if v_tell_watchers or cardinality(array_remove(v_due, p_follower)) > 0 then
        perform notify_nodes(res, array_remove(v_due, p_follower), v_tell_watchers);
    end if;
    return p_follower = any (v_due);
end $$;
