-- Creating, listing, rotating and revoking API keys.

create type create_key_request as (
    name text, role text, prefix text, expires_at timestamptz, new_key_id uuid, secret_hash text
);

create function create_key(call call, request create_key_request) returns reply
language plpgsql as $$
declare
    caller standing := lock_keys(call);
    v_reply reply;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    v_reply := add_key(caller, actor_of(call), request.new_key_id, request.secret_hash, request.name, request.role,
                       coalesce(request.prefix, ''), request.expires_at);
    if not v_reply.refused then
        perform audit(call.project_id, actor_of(call), 'key.create', null, key_detail(v_reply.body));
    end if;
    return v_reply;
end $$;

create type list_keys_request as ("limit" integer, cursor text);

-- The keys within the caller's prefix. Key ids rise with time, so the oldest come first.
create function list_keys(call call, request list_keys_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_rows refcursor;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    open v_rows for
        select key_json(api_key, caller), id::text
        from (select api_key, id, prefix from api_keys api_key where project_id = call.project_id offset 0) own
        where id > coalesce(request.cursor::uuid, nil_uuid()) and starts_with(prefix, caller.prefix)
        order by own.id;
    return answer(caller, page_json('keys', v_rows, request.limit));
end $$;

-- Checks that the key is still valid, for a call that the node otherwise answers by itself.
create function confirm_key(call call) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    return case when caller.refusal = 'key' then refuse_caller(caller) else answer(caller, 'null') end;
end $$;

create type rotate_key_request as (key_id uuid, overlap_seconds integer, new_key_id uuid, secret_hash text, shown text);

-- Makes a key like an existing key. The old key works for `overlap_seconds` more.
create function rotate_key(call call, request rotate_key_request) returns reply
language plpgsql as $$
declare
    opened record := open_key(call, request.key_id);
    caller standing := opened.caller;
    api_key api_keys := opened.api_key;
    -- The new key gets the old key's original expiry, which an earlier rotation may have shortened.
    v_expires_at timestamptz := coalesce(api_key.original_expires_at, api_key.expires_at, 'infinity');
    v_reply reply;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    elsif has_changed(request.shown, key_facts(caller, request.key_id)) then
        return refuse_changed(caller);
    elsif key_status(api_key, caller.now) <> 'ACTIVE' then
        return refuse(caller, 'NOT_FOUND', 'that key has expired or was revoked; make a new one instead');
    end if;
    v_reply := add_key(caller, actor_of(call), request.new_key_id, request.secret_hash, api_key.name, api_key.role,
                       api_key.prefix, nullif(v_expires_at, 'infinity'), family_of(api_key));
    if not v_reply.refused then
        update api_keys
        set original_expires_at = v_expires_at,
            revoked_at = case when request.overlap_seconds = 0 then caller.now end,
            expires_at = case when request.overlap_seconds = 0 then expires_at
                              else least(expires_at, caller.now + seconds(request.overlap_seconds)) end
        where id = request.key_id;
        perform audit(call.project_id, actor_of(call), 'key.rotate', null, key_detail(v_reply.body)
            || jsonb_build_object('previous_key_id', request.key_id, 'overlap_seconds', request.overlap_seconds));
    end if;
    return v_reply;
end $$;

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
