-- Tells the backends that this node has abandoned to end, and returns those that still run.
--
-- A backend that waits for a synchronous standby is left alone, since ending it would show others a commit that the
-- standby lacks. A backend whose statement began recently is left alone too: behind a pooler, it may be running another
-- call.
create function end_backends(p_pids integer[], p_starts bigint[]) returns json
language plpgsql as $$
declare
    v_backend record;
    v_survivors json[] := '{}';
begin
    for v_backend in
        select activity.pid, abandoned.started_at,
               wait_event is not distinct from 'SyncRep' as waits_for_standby,
               state = 'active' and clock_timestamp() - query_start between '0' and '4 seconds' as is_young
        from unnest(p_pids, p_starts) abandoned (pid, started_at)
        join pg_stat_activity activity on activity.pid = abandoned.pid
         and (extract(epoch from backend_start) * 1000000)::bigint = abandoned.started_at
        -- A pooler may have given the backend to someone else. The name ends in the node's id.
        where right(application_name, 36) = right(current_setting('application_name'), 36)
          and activity.pid <> pg_backend_pid()
    loop
        if not v_backend.waits_for_standby and v_backend.is_young is not true then
            perform pg_terminate_backend(v_backend.pid);
        end if;
        v_survivors := v_survivors || to_json(v_backend);
    end loop;
    return to_json(v_survivors);
end $$;
