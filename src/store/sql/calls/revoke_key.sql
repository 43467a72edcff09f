create function revoke_key(p_project uuid, p_key uuid, p_target uuid) returns reply
language plpgsql as $$
declare
    opened record := open_key(p_project, p_key, p_target);
    s standing := opened.s;
    k api_keys;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    end if;
    update api_keys set revoked_at = coalesce(revoked_at, s.now)
    where project_id = p_project and id = p_target returning * into k;
    return answer(s, key_json(k, s));
end $$;
