create function create_key(
    p_project uuid, p_key uuid, p_id uuid, p_secret_hash text,
    p_name text, p_role text, p_prefix text, p_expires_at timestamptz
) returns reply
language plpgsql as $$
declare
    s standing := lock_keys(p_project, p_key);
begin
    if s.refusal is not null then
        return refuse_caller(s);
    end if;
    return add_key(s, p_id, p_secret_hash, p_name, p_role, p_prefix, p_expires_at);
end $$;
