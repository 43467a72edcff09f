-- Ends the pause for one project, or for all. Returns the pause that was in force, if any.
create function end_pause(p_project uuid) returns json
language plpgsql as $$
declare
    -- This also notices a new server, so the command works before any node has started there.
    state recovery := lock_recovery(null);
    v_pause pause;
begin
    -- A roll call ends by itself, so the reply reports the pause that would follow it.
    state.roll_call_until := null;
    if p_project is null then
        v_pause := current_pause(state, coalesce(state.longest_seconds, 0), clock(), '0');
        perform override_pause(null);
    else
        update projects set ended_pause = state.pause_number where id = p_project and ended_pause < state.pause_number;
        if found then
            v_pause := current_pause(state, pause_seconds(state, p_project, null), clock(), '0');
        end if;
        if is_paused(v_pause) then
            perform audit_project(p_project, null, 'pause.end', '{}');
        end if;
    end if;
    return json_build_object('ended', pause_json(v_pause));
end $$;
