-- What a node says when it checks in. `db/witness` fills it in.
create type node_report as (
    node_id uuid,
    is_only_node boolean,
    failover_is_synchronous boolean,
    alive_ms integer, -- for how much longer its waiters are present
    epoch uuid, -- of the server that the fields below refer to

    mark bigint, -- to write now
    earlier_marks bigint[], -- to look for
    delete_from bigint, -- with delete_below, the range of marks that the node no longer needs
    delete_below bigint,
    idle_ms bigint, -- since it acknowledged anything on the server before this one
    rises jsonb, -- sent only once it knows of a loss

    expected_time timestamptz,
    step_micros bigint, -- a step of the clock that it has proved
    stepped_micros bigint -- the sum of the steps that it knew of when it proved this step
);

-- A node's heartbeat, which also looks for lost commits. It is not accepted if the node does not yet know of a new
-- server or of a loss. The node then checks in again.
--
-- The commit waits for the disk, so that a crash does not lose the mark. It waits for no standby, so that a node
-- whose calls are stuck can still say so.
create function check_in(p_report jsonb) returns json
language plpgsql @entry_point@ as $$
declare
    report node_report := jsonb_populate_record(null::node_report, p_report);
    v_only_node uuid := case when report.is_only_node then report.node_id end;
    state recovery := (select recovery from recovery);
    v_is_lost boolean := not has_marks(report.node_id, report.earlier_marks);
    v_is_accepted boolean;
begin
    perform set_config('synchronous_commit', 'local', true);
    if not is_this_server(state, 'recovery'::regclass) then
        state := lock_recovery(v_only_node);
    end if;
    v_is_accepted := report.epoch is not distinct from state.epoch and (not v_is_lost or report.rises is not null);

    if v_is_accepted then
        if v_is_lost or report.step_micros is not null or report.node_id = any (state.awaited_nodes)
           or without_the_past(state, report.expected_time) is distinct from state then
            state := apply_report(lock_recovery(v_only_node), report, v_is_lost);
            perform save_recovery(state);
        end if;
        perform record_heartbeat(report);
    end if;
    return json_build_object(
        'is_accepted', v_is_accepted, 'is_lost', v_is_lost, 'epoch', state.epoch, 'timeline', state.timeline,
        'has_synchronous_standby', current_setting('synchronous_standby_names') <> '',
        'time', server_clock(), 'stepped_micros', state.stepped_micros,
        'vouched_at', case when report.expected_time is not null or is_another_node_connected()
                           then (select max(vouched_at) from nodes where id <> report.node_id) end,
        'is_roll_call', state.roll_call_until is not null,
        'pause', case when may_pause(state) then pause_json(current_pause(state, coalesce(state.longest_seconds, 0), clock(), '0')) end);
end $$;

-- If no other node is connected, a starting node need not wait for a report of a clock jump. Each connection's
-- application_name ends in its node's id.
create function is_another_node_connected() returns boolean
language sql as $$
    select exists (select from pg_stat_activity
                   where datname = current_database() and application_name like 'fencepost calls %'
                     and application_name <> current_setting('application_name'))
$$;

create function has_marks(p_node uuid, p_marks bigint[]) returns boolean
language sql stable as $$
    select count((select true from marks where node_id = p_node and number = earlier)) = cardinality(p_marks)
    from unnest(p_marks) earlier
$$;

-- Records the clock step, the loss and the answer to the roll call in one commit, so that no grant falls between them.
create function apply_report(state recovery, report node_report, p_is_lost boolean) returns recovery
language plpgsql as $$
begin
    -- If another node has recorded a step meanwhile, this step is ignored, and the reporting node works it out again.
    if report.step_micros is not null and report.stepped_micros = state.stepped_micros then
        state := after_clock_step(state, report.step_micros);
    end if;
    if p_is_lost then
        state := apply_loss(state, report);
    end if;
    if report.node_id = any (state.awaited_nodes) then
        state := after_answer(state, report.node_id, report.failover_is_synchronous);
    end if;
    return without_the_past(state, report.expected_time);
end $$;

create function apply_loss(state recovery, report node_report) returns recovery
language plpgsql as $$
begin
    perform restore_rises(report.node_id, report.rises);
    -- The clock of the server that gave the lost tokens may have been ahead of this one.
    state.token_floor := next_token(0, report.expected_time, state.token_floor);
    return after_loss(state, clock() - report.idle_ms * interval '1 millisecond');
end $$;

create function record_heartbeat(report node_report) returns void
language plpgsql as $$
begin
    insert into nodes (id, alive_until, vouched_at)
    values (report.node_id, clock_timestamp() + report.alive_ms * interval '1 millisecond', least(server_clock(), report.expected_time))
    on conflict (id) do update set alive_until = excluded.alive_until, vouched_at = excluded.vouched_at;
    insert into marks values (report.node_id, report.mark, server_clock());
    delete from marks where node_id = report.node_id and number >= report.delete_from and number < report.delete_below;
    perform record_uptime();
    update function_schemas set used_at = clock_timestamp()
    where name = current_schema() and used_at < clock_timestamp() - interval '1 minute';
end $$;

-- A node calls this after answering its last call. A database that has this commit also has all of the node's earlier
-- commits, so no roll call needs to wait for the node. That is true only if none of them has been lost so far.
create function check_out(p_node uuid, p_epoch uuid, p_marks bigint[]) returns void
language plpgsql @entry_point@ as $$
begin
    perform set_config('synchronous_commit', 'local', true);
    if has_marks(p_node, p_marks) and exists (
        select from recovery state
        where is_this_server(state, state.tableoid) and epoch = p_epoch and p_node <> all (awaited_nodes))
    then
        delete from nodes where id = p_node;
        delete from marks where node_id = p_node;
    end if;
end $$;

-- A node tells a former primary that it has since used a newer primary, whose commits this server lacks.
create function report_successor(p_report jsonb) returns void
language plpgsql @entry_point@ as $$
begin
    perform set_config('synchronous_commit', 'local', true);
    perform save_recovery(apply_loss(lock_recovery(null), jsonb_populate_record(null::node_report, p_report)));
end $$;
