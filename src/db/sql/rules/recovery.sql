-- These functions update the single row of `recovery` with what the nodes report. A function that takes and returns a
-- `recovery` does not write that row: its caller passes the result to save_recovery().

-- False after a restart or a promotion, and when the tables were restored from a dump. It reads no table.
create function is_this_server(state recovery, p_table oid) returns boolean
language sql stable as $$ select (state.started_at = pg_postmaster_start_time() and state.table_oid = p_table::bigint) is true $$;

-- A Postgres provider may forbid the functions that this and read_timeline() call. They then return null.
create function read_system_identifier() returns bigint
language plpgsql as $$
begin
    return (pg_control_system()).system_identifier;
exception when others then
    return null;
end $$;

-- A WAL file's name starts with its timeline. pg_control_checkpoint() gives the old one for a while after a promotion.
create function read_timeline() returns text
language plpgsql as $$
begin
    return left(pg_walfile_name(pg_current_wal_lsn()), 8);
exception when others then
    return null;
end $$;

-- Each node's last mark. It skips from node to node, past the deleted marks that an open snapshot keeps.
create function last_marks() returns setof marks
language sql stable as $$
    with recursive last_mark as (
        (select * from marks order by node_id desc, number desc limit 1)
        union all
        select next.* from last_mark, lateral (
            select * from marks where node_id < last_mark.node_id order by node_id desc, number desc limit 1) next)
    select * from last_mark
$$;

-- Locks the row. The first call on a new server starts the roll call. `p_only_node` is set if that is the only node
-- that the database can have had.
create function lock_recovery(p_only_node uuid) returns recovery
language plpgsql as $$
declare
    v_table oid := 'recovery'::regclass;
    state recovery := (select recovery from recovery for update);
    v_origin text;
    v_timeline text;
    v_last_served_at timestamptz;
begin
    if is_this_server(state, v_table) then
        return state;
    end if;
    v_origin := concat_ws('/', read_system_identifier(), (select oid from pg_database where datname = current_database()), v_table);
    v_timeline := read_timeline();
    if state.doubt is not null then
        -- The previous server's doubt can no longer be lifted, since nodes now answer for this
        -- server. It counts as a loss.
        state.lost_at := greatest(state.lost_at, state.opened_at);
    end if;
    state.doubt := case when state.origin <> v_origin then 'origin' when state.timeline <> v_timeline then 'timeline' end;
    state.epoch := gen_random_uuid();
    state.started_at := pg_postmaster_start_time();
    state.table_oid := v_table::bigint;
    state.origin := v_origin;
    state.timeline := v_timeline;
    state.opened_at := clock();
    -- The last node may have checked out, and so have left no mark.
    v_last_served_at := greatest((select max(written_at) from last_marks()), (select max(ended_at) from uptime_periods));
    state.awaited_nodes := array(
        select node_id from last_marks()
        where written_at > v_last_served_at - interval '3 seconds' and node_id = coalesce(p_only_node, node_id));
    state.roll_call_until := case when state.awaited_nodes <> '{}' then server_clock() + interval '5 seconds' end;
    if state.doubt is not null then
        state := begin_pause(state);
    end if;
    perform save_recovery(state);
    return state;
end $$;

create function save_recovery(state recovery) returns void
language sql as $$
    update recovery
    set (epoch, started_at, table_oid, origin, timeline, opened_at, awaited_nodes, roll_call_until,
         doubt, lost_at, paused_until, overridden_at, pause_number, longest_seconds, token_floor,
         unannounced_after, is_announced, stepped_micros, jumped_at, jump)
      = (state.epoch, state.started_at, state.table_oid, state.origin, state.timeline, state.opened_at, state.awaited_nodes,
         state.roll_call_until, state.doubt, state.lost_at, state.paused_until, state.overridden_at, state.pause_number,
         state.longest_seconds, state.token_floor, state.unannounced_after, state.is_announced, state.stepped_micros,
         state.jumped_at, state.jump)
$$;

create function begin_pause(state recovery) returns recovery
language plpgsql as $$
begin
    state.pause_number := state.pause_number + 1;
    -- The forgotten tokens came from the clock. The floor keeps new tokens above them even if the clock steps back.
    state.token_floor := next_token(0, clock(), state.token_floor);
    return publish_pause(state);
end $$;

create function publish_pause(state recovery) returns recovery
language plpgsql as $$
begin
    state.longest_seconds := (
        select coalesce(max(coalesce(
            (select longest_at_pause(ttls, state.pause_number) from project_ttls where project_id = project.id), 60)), 60)
        from projects project where deleted_at is null);
    state.unannounced_after := nil_uuid();
    return state;
end $$;

-- A node has found that a commit was lost. Its last acknowledgement was at `p_acknowledged_at`, but nodes that have
-- died may have acknowledged commits until this server took over.
create function after_loss(state recovery, p_acknowledged_at timestamptz) returns recovery
language plpgsql as $$
declare
    v_lost_at timestamptz := greatest(state.opened_at, p_acknowledged_at);
begin
    if v_lost_at <= state.overridden_at then
        return state;
    end if;
    if (v_lost_at <= greatest(state.lost_at, case when state.doubt is not null then state.opened_at end)) is not true then
        state := begin_pause(state);
    else
        -- The pause has begun, but this node's rises may make it longer.
        state := publish_pause(state);
    end if;
    state.lost_at := greatest(state.lost_at, v_lost_at);
    state.doubt := null;
    return state;
end $$;

-- A node has answered the roll call. If it reported a loss, after_loss() has already replaced the doubt with a pause.
create function after_answer(state recovery, p_node uuid, p_failover_is_synchronous boolean) returns recovery
language plpgsql as $$
begin
    state.awaited_nodes := array_remove(state.awaited_nodes, p_node);
    if state.awaited_nodes = '{}' then
        state.roll_call_until := null;
    end if;
    if state.doubt is not null and (state.awaited_nodes = '{}' or (p_failover_is_synchronous and state.doubt = 'timeline')) then
        state.doubt := null;
        state.unannounced_after := nil_uuid();
    end if;
    return state;
end $$;

-- The times in the row move with the clock, so that a pause lasts as long as it would have.
create function after_clock_step(state recovery, p_micros bigint) returns recovery
language plpgsql as $$
declare
    v_step interval := p_micros * interval '1 microsecond';
    v_now timestamptz := clock();
begin
    state.stepped_micros := state.stepped_micros + p_micros;
    -- A step back cancels as much of an earlier jump, since leases from before the jump get that time back.
    state.jump := greatest(coalesce(state.jump, '0') + v_step, '0');
    state.jumped_at := case when p_micros > 0 then v_now when state.jump > '0' then least(state.jumped_at, v_now) end;
    state.opened_at := after_step(state.opened_at, v_step, v_now);
    state.lost_at := after_step(state.lost_at, v_step, v_now);
    state.roll_call_until := after_step(state.roll_call_until, v_step, server_clock() + interval '5 seconds');
    state.paused_until := state.paused_until + (after_step(state.overridden_at, v_step, v_now) - state.overridden_at);
    state.overridden_at := after_step(state.overridden_at, v_step, v_now);
    if p_micros < 0 then
        -- A node's row is locked before its marks, here and when it checks in or out.
        perform from nodes for update;
        -- Otherwise times that now lie in the future would be taken for the newest.
        update marks set written_at = written_at + v_step where written_at > server_clock();
        update nodes set vouched_at = vouched_at + v_step where vouched_at > server_clock();
    end if;
    return state;
end $$;

-- Converts a time to the clock as it is after a step. If it is unclear whether the time was written before or after the
-- step, the later result is used.
create function after_step(p_time timestamptz, p_step interval, p_latest timestamptz) returns timestamptz
language sql stable as $$
    select case when p_step > '0' and p_time is not null then least(p_time + p_step, p_latest)
                when p_time > p_latest then least(p_time + p_step, p_latest) else p_time end
$$;

-- Clears the roll call, pause and jump once they can no longer affect a decision, so that calls stop checking them.
create function without_the_past(state recovery, p_expected_time timestamptz) returns recovery
language plpgsql as $$
declare
    v_now timestamptz := clock();
    v_clock_lead interval := clock_lead(v_now, p_expected_time);
    v_long_ago timestamptz := v_now - v_clock_lead - longest_claim();
begin
    if state.roll_call_until + v_clock_lead <= server_clock() then
        state.roll_call_until := null;
    end if;
    if (last_pause(state, 0)).until < v_long_ago then
        state.doubt := null;
        state.lost_at := null;
        state.paused_until := null;
        state.is_announced := false;
    end if;
    if state.jumped_at < v_long_ago then
        state.jumped_at := null;
        state.jump := null;
    end if;
    return state;
end $$;
