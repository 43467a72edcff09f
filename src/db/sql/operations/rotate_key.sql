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
