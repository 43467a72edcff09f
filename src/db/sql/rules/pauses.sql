-- After commits were lost, or may have been, nothing is granted until the forgotten leases must have expired.
-- check_in() starts a pause, and these functions apply it.

-- True if there is a pause, or recently was one. When it is false, calls skip the look for a pause.
create function may_pause(state recovery) returns boolean
language sql immutable as $$
    select state.doubt is not null or coalesce(state.roll_call_until, state.lost_at, state.paused_until) is not null
$$;

create function is_paused(p_pause pause) returns boolean
language sql immutable as $$ select p_pause.cause is not null $$;

create function is_roll_call(p_pause pause) returns boolean
language sql immutable as $$ select p_pause.cause is not distinct from 'new_server' $$;

-- The pause that ends last for a name whose longest TTL is `p_seconds`, even if that pause is over.
create function last_pause(state recovery, p_seconds integer) returns pause
language plpgsql stable as $$
begin
    return (select (cause, until)::pause from (values
        ('operator', state.paused_until),
        ('lost_commits', state.lost_at + seconds(p_seconds)),
        ('unconfirmed_history', case when state.doubt is not null then state.opened_at + seconds(p_seconds) end)
    ) pauses (cause, until) where until is not null order by until desc, cause collate "C" limit 1);
end $$;

-- The pause that is in force for a name whose longest TTL is `p_seconds`. If that is null, only a roll call counts. A
-- roll call is reported in place of a doubt about the history, since it will probably lift the doubt.
create function current_pause(state recovery, p_seconds integer, p_now timestamptz, p_clock_lead interval) returns pause
language plpgsql as $$
declare
    v_pause pause := case when p_seconds is not null then last_pause(state, p_seconds) end;
    v_roll_call_left interval := state.roll_call_until + p_clock_lead - server_clock();
begin
    v_pause.until := v_pause.until + p_clock_lead;
    if v_pause.until > p_now and (v_pause.cause = 'unconfirmed_history' and v_roll_call_left > '0') is not true then
        return v_pause;
    end if;
    return case when v_roll_call_left > '0' then ('new_server', p_now + v_roll_call_left)::pause end;
end $$;

-- Null if the resource can be granted. It need not have a row.
create function find_pause(res resources, caller standing) returns pause
language plpgsql as $$
declare
    state recovery := (select recovery from recovery);
    v_applies boolean := (select ended_pause < state.pause_number from projects where id = caller.project_id);
begin
    return current_pause(state, case when v_applies then pause_seconds(state, caller.project_id, res) end, caller.now, caller.clock_lead);
end $$;

-- The pause of a name that has the project's longest TTL.
create function project_pause(caller standing) returns pause
language sql as $$ select case when caller.may_pause then find_pause(null, caller) end $$;

-- Whether a pause, or the token floor that came with it, forbids this grant. The fast path calls it
-- under the resource's lock.
create function is_held_back(call call, p_name text, p_token bigint) returns boolean
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    return p_token <= caller.token_floor or is_paused(find_pause(lock_known_resource(call.project_id, p_name), caller));
end $$;

create function pause_json(p_pause pause) returns json
language sql stable as $$ select case when is_paused(p_pause) then to_json(p_pause) end $$;

create function pause_message(p_pause pause) returns text
language plpgsql stable as $$
begin
    return format('grants are paused until %s, in case the database has forgotten a holder (%s); '
                  'try again then, or queue with wait_seconds',
                  to_char(in_utc(p_pause.until) + interval '0.999999 seconds', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), p_pause.cause);
end $$;

-- A roll call takes a few seconds at most, so the caller is told to retry, and is not charged.
create function refuse_during_roll_call(caller standing, p_pause pause) returns reply
language sql as $$
    select refuse_with(caller, json_build_object(
        'status', 'UNAVAILABLE', 'message', pause_message(p_pause), 'pause', p_pause, 'retry_after_seconds', 1))
$$;

-- The operator's pause replaces any pause that the nodes have started. A null `p_seconds` ends the pause.
create function override_pause(p_seconds integer) returns void
language plpgsql as $$
declare
    state recovery := lock_recovery(null);
begin
    state.overridden_at := clock();
    state.paused_until := state.overridden_at + seconds(p_seconds);
    state.doubt := null;
    state.lost_at := null;
    state.awaited_nodes := '{}';
    state.roll_call_until := null;
    state.pause_number := state.pause_number + 1;
    if state.is_announced then
        state.unannounced_after := nil_uuid();
    end if;
    perform save_recovery(state);
end $$;

create function nil_uuid() returns uuid
language sql immutable as $$ select '00000000-0000-0000-0000-000000000000'::uuid $$;

-- Writes to the audit trails of one batch of projects that the pause has begun or changed. It waits until a roll call
-- is over, so a doubt that the roll call lifts leaves no entry.
create function announce_pause() returns integer
language plpgsql as $$
declare
    state recovery := (select recovery from recovery where unannounced_after is not null for update skip locked);
    v_is_set boolean := is_paused(last_pause(state, 0));
    v_project record;
    v_count integer := 0;
begin
    if state.unannounced_after is null or state.roll_call_until > server_clock() then
        return 0;
    end if;
    for v_project in
        select id, ended_pause from projects
        where id > state.unannounced_after and deleted_at is null and (v_is_set or state.is_announced) order by id limit 200
    loop
        v_count := v_count + 1;
        state.unannounced_after := v_project.id;
        continue when v_project.ended_pause >= state.pause_number;
        perform audit_project(v_project.id, null, case when v_is_set then 'pause.start' else 'pause.end' end,
                              coalesce(pause_json(last_pause(state, pause_seconds(state, v_project.id, null)))::jsonb, '{}'));
    end loop;
    update recovery
    set unannounced_after = case when v_count = 200 then state.unannounced_after end, is_announced = v_is_set or v_count = 200;
    return v_count;
end $$;

-- Deletes the marks of dead nodes, and old TTLs. After 8 days even a node that was only frozen no
-- longer looks for its marks.
create function sweep_recovery() returns integer
language plpgsql as $$
declare
    v_cutoff timestamptz := uptime_ago('8 days');
    v_deleted integer;
begin
    -- Marks are dated by the server's clock.
    delete from marks where node_id = any (array(
        select node_id from last_marks() where written_at < least(v_cutoff, server_clock() - interval '8 days')));
    delete from remembered_ttls where ctid = any (array(
        select ctid from remembered_ttls where written_at < v_cutoff order by written_at limit 1000 for update skip locked));
    get diagnostics v_deleted = row_count;
    return v_deleted + announce_pause();
end $$;
