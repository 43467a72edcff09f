-- Makes a key like an existing one, which then works for `p_overlap_seconds` more.
create function rotate_key(
    p_project uuid, p_key uuid, p_id uuid, p_secret_hash text, p_target uuid, p_overlap_seconds integer
) returns reply
language plpgsql as $$
declare
    opened record := open_key(p_project, p_key, p_target);
    s standing := opened.s;
    k api_keys := opened.k;
    v_reply reply;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    elsif key_status(k, s.now) <> 'ACTIVE' then
        return refuse(s, 'NOT_FOUND', 'that key has expired or was revoked; make a new one instead');
    end if;
    v_reply := add_key(s, p_id, p_secret_hash, k.name, k.role, k.prefix, k.expires_at);
    if not v_reply.refused then
        update api_keys
        set revoked_at = case when p_overlap_seconds = 0 then s.now end,
            expires_at = case when p_overlap_seconds = 0 then expires_at
                              else least(expires_at, s.now + seconds(p_overlap_seconds)) end
        where project_id = p_project and id = p_target;
    end if;
    return v_reply;
end $$;
