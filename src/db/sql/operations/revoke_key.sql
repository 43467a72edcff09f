create type revoke_key_request as (key_id uuid, revoke_made_keys boolean, revoke_leases boolean, immediate boolean, shown text);

create function revoke_key(call call, request revoke_key_request) returns reply
language plpgsql as $$
declare
    opened record := open_key(call, request.key_id);
    caller standing := opened.caller;
    v_key json;
    v_made uuid[];
    v_holders uuid[] := array[request.key_id];
    v_revoked_keys integer := 0;
    v_revoked_leases integer := 0;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    elsif has_changed(request.shown, key_facts(caller, request.key_id)) then
        return refuse_changed(caller);
    end if;
    v_key := end_key(opened.api_key, caller, actor_of(call));
    -- The caller's own key is spared, since it may have been made with the key that is being revoked.
    v_made := descendants_of(call.project_id, request.key_id, call.key_id);
    if request.revoke_made_keys then
        v_holders := v_holders || v_made;
        select count(end_key(api_key, caller, actor_of(call))) into v_revoked_keys
        from api_keys api_key where id = any (v_made) and key_status(api_key, caller.now) = 'ACTIVE';
    end if;
    if request.revoke_leases then
        v_revoked_leases := revoke_leases_of_keys(call, caller, v_holders, request.immediate);
    end if;
    return answer(caller, (
        select json_build_object(
            'key', v_key, 'revoked_keys', v_revoked_keys, 'revoked_leases', v_revoked_leases,
            'live_leases', live_leases, 'made_keys', made_keys, 'left_out', left_out)
        from key_remains(caller, v_holders, v_made, request.immediate)));
end $$;

-- Revokes up to 500 leases, and returns how many. The caller already holds locks that come after resources in the order
-- of locks, so this skips a locked resource and does not wait.
create function revoke_leases_of_keys(call call, caller standing, p_keys uuid[], p_immediate boolean) returns integer
language plpgsql as $$
declare
    v_leases uuid[] := array(select id from leases_of_keys(caller, p_keys, p_immediate) limit 500);
    v_locked resources[] := lock_resources_of(call.project_id, v_leases);
    v_revoked integer := 0;
begin
    caller.now := clock(); -- as always, after the locks
    for position in 1..cardinality(v_leases) loop
        continue when v_locked[position] is null;
        if (revoke_locked(call, v_locked[position], caller, v_leases[position], 'its key was revoked', p_immediate)).end_reason = 'revoked' then
            v_revoked := v_revoked + 1;
        end if;
    end loop;
    return v_revoked;
end $$;
