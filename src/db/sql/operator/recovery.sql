-- The operator's commands for a database that has lost commits.

-- After committed data was lost, the database no longer knows every holder. This ends the leases that it does know,
-- pauses grants until the forgotten leases have expired, and raises every token floor. Its pause replaces any pause
-- that the nodes have started.
create function recover(p_pause_seconds integer, p_floor bigint) returns json
language plpgsql @entry_point@ as $$
declare
    v_now timestamptz;
    v_floor bigint;
    v_revoked bigint;
    v_by_project jsonb;
    v_operator jsonb := actor_json(null, null, null);
begin
    -- Waits for the calls under way and holds back new ones, so that no grant slips between the steps.
    lock table resources in exclusive mode;
    perform override_pause(p_pause_seconds);
    v_now := (select overridden_at from recovery);
    with ended as (
        update leases lease
        set end_reason = coalesce(end_reason_at(lease, v_now), 'revoked'),
            revoke_reason = case when end_reason_at(lease, v_now) is null then 'recovery after a restore'
                                 else revoke_reason end,
            revoked_by = case when end_reason_at(lease, v_now) is null then v_operator end,
            ended_at = least(expires_at, v_now), holds_slot = false, slot_free_at = v_now
        where holds_slot and end_reason is null
        returning project_id, end_reason, record_incident(lease))
    select coalesce(sum(leases), 0), jsonb_object_agg(project_id, leases) into v_revoked, v_by_project
    from (select project_id, count(*) as leases from ended where end_reason = 'revoked' group by project_id) counts;
    update resources set taken_slots = null where taken_slots is not null;
    v_floor := greatest(p_floor, (extract(epoch from v_now) * 1000000)::bigint);
    update projects set token_floor = greatest(token_floor, v_floor);
    -- Any of these sessions, links, invitations and offers may have been ended or used since the backup.
    delete from sessions;
    delete from links;
    perform end_invitations(project_id, null, array_agg(id), 'recovery') from invitations group by project_id;
    perform end_offer(project_id, null) from project_members where offered_until is not null;
    delete from outbox where kind in ('sign_up', 'sign_in', 'invitation');
    perform audit(key::uuid, v_operator, 'project.recover', null, jsonb_build_object('revoked_leases', value))
    from jsonb_each(v_by_project);
    return json_build_object(
        'revoked_leases', v_revoked, 'paused_until', v_now + seconds(p_pause_seconds), 'token_floor', v_floor::text,
        'review', array(
            select json_build_object(
                'project_id', id, 'name', name, 'owner', email_of(owner_of(id)), 'members', list_team(id) -> 'members',
                'keys', array(select json_build_object('key_id', api_key.id, 'name', api_key.name, 'role', role)
                              from api_keys api_key where project_id = project.id and key_status(api_key, v_now) = 'ACTIVE'
                              order by created_at, api_key.id))
            from projects project where deleted_at is null order by name collate "C", id));
end $$;

-- Ends the pause for one project, or for all. Returns the pause that was in force, if any.
create function end_pause(p_project uuid) returns json
language plpgsql @entry_point@ as $$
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
