-- Ends the backends that wait to write to a frozen node, and reports the age of the oldest
-- snapshot, which holds up vacuum.
--
-- Such a backend keeps its snapshot, its locks and its place in the queue of notifications. Over TCP the server
-- ends it by itself, but a Unix socket has no timeout.
create function watch_backends() returns json
language plpgsql as $$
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
