-- A node's background work: sweeps, counts for its metrics, and ending stuck backends.

-- One small batch of one kind of tidying. Returns how much it did, so that the node knows whether
-- to go on. No decision depends on a sweep, and no sweep waits for a call: it skips what is locked.
create function sweep(p_kind text, p_retention_seconds integer) returns integer
language plpgsql @entry_point@ as $$
declare
    v_cutoff timestamptz := uptime_ago(seconds(p_retention_seconds));
begin
    -- One sweeper at a time: two would lock projects in different orders.
    if not pg_try_advisory_xact_lock(1718644323, 2) then
        return 0;
    end if;
    -- A lost sweep is done again, and resources stay locked until this commits.
    perform set_config('synchronous_commit', 'off', true);
    -- Each kind has its own statement, so that an error in one kind's function does not break the others.
    case p_kind
        when 'expiries' then return sweep_expiries();
        when 'receipts' then return sweep_receipts(v_cutoff);
        when 'history' then return sweep_history(v_cutoff);
        when 'progress' then return sweep_progress(v_cutoff);
        when 'audit' then return sweep_audit(v_cutoff);
        when 'queues' then return sweep_queues();
        when 'recovery' then return sweep_recovery();
        when 'projects' then return sweep_deleted_projects();
        when 'accounts' then return sweep_accounts();
    end case;
end $$;

-- Hands the counts of expiries and revocations to one node, so that the sum over all nodes is right.
create function collect_lease_ends() returns json
language plpgsql @entry_point@ as $$
declare
    v_counts json;
begin
    with collected as (
        delete from lease_ends where ctid = any (array(select ctid from lease_ends limit 100000 for update skip locked))
        returning reason, leases)
    select coalesce(json_object_agg(reason, leases), '{}') into v_counts
    from (select reason, sum(leases) as leases from collected group by reason) sums;
    perform set_config('synchronous_commit', 'off', true);
    return v_counts;
end $$;

-- Tells the backends that this node has abandoned to end, and returns those that still run.
--
-- A backend that waits for a synchronous standby is left alone, since ending it would show others a commit that the
-- standby lacks. A backend whose statement began recently is left alone too: behind a pooler, it may be running another
-- call.
create function end_backends(p_pids integer[], p_starts bigint[]) returns json
language plpgsql @entry_point@ as $$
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

-- Ends the backends that wait to write to a frozen node, and reports the age of the oldest
-- snapshot, which holds up vacuum.
--
-- Such a backend keeps its snapshot, its locks and its place in the queue of notifications. Over TCP the server
-- ends it by itself, but a Unix socket has no timeout.
create function watch_backends() returns json
language plpgsql @entry_point@ as $$
begin
    perform pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and usename = current_user and application_name ~ '^fencepost (calls|listens) '
      and wait_event = 'ClientWrite' and state_change < clock_timestamp() - interval '5 seconds'
      and right(application_name, 36) <> all (live_nodes()::text[]);
    -- The age is counted in transactions, since only privileged roles see when another role's session began. A
    -- standby's session has no database, and is included. An autovacuum session has no role and holds nothing up, so it
    -- is left out.
    return json_build_object(
        'oldest_snapshot_age', greatest(
            (select max(age(backend_xmin)) from pg_stat_activity
             where (datname = current_database() or datid is null) and usesysid is not null),
            (select max(age(xmin)) from pg_replication_slots), 0),
        'notify_queue_usage', pg_notification_queue_usage());
end $$;
