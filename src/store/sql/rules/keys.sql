create function key_status(k api_keys, p_now timestamptz) returns text
language sql immutable as $$
    select case when k.revoked_at is not null then 'REVOKED'
                when k.expires_at <= p_now then 'EXPIRED' else 'ACTIVE' end
$$;

create function key_json(k api_keys, s standing) returns json
language sql stable as $$
    select json_build_object(
        'key_id', k.id, 'status', key_status(k, s.now), 'name', k.name, 'role', k.role,
        'prefix', nullif(k.prefix, ''), 'created_at', k.created_at,
        'expires_at', k.expires_at, 'revoked_at', k.revoked_at)
$$;

-- Changes to a project's keys take turns, so a key being revoked cannot make another meanwhile.
create function lock_keys(p_project uuid, p_key uuid) returns standing
language plpgsql as $$
begin
    perform from projects where id = p_project for no key update;
    return read_standing(p_project, p_key);
end $$;

-- The opening of a call that names a key. Unless `refusal` is set, the caller may act on it.
create function open_key(p_project uuid, p_key uuid, p_target uuid, out s standing, out k api_keys, out refusal reply)
language plpgsql as $$
begin
    s := lock_keys(p_project, p_key);
    select * into k from api_keys where project_id = p_project and id = p_target;
    if s.refusal is not null then
        refusal := refuse_caller(s);
    elsif not found then
        refusal := refuse(s, 'NOT_FOUND', 'this project has no such key; list the keys for their ids');
    elsif not starts_with(k.prefix, s.prefix) then
        refusal := refuse(s, 'FORBIDDEN', 'that key reaches beyond this key''s prefix; use a key that covers it');
    end if;
end $$;

-- Stores a key, unless it would have more reach than the caller's.
create function add_key(
    s standing, p_id uuid, p_secret_hash text, p_name text, p_role text, p_prefix text, p_expires_at timestamptz
) returns reply
language plpgsql as $$
declare
    k api_keys;
begin
    if not starts_with(p_prefix, s.prefix) then
        return refuse(s, 'FORBIDDEN', format('the new key''s prefix must start with this key''s, %s',
                                             to_json(s.prefix)), 'prefix');
    elsif coalesce(p_expires_at, 'infinity') > s.key_expires_at then
        return refuse(s, 'FORBIDDEN', 'the new key must expire no later than this key', 'expires_at');
    elsif p_expires_at <= s.now then
        return refuse(s, 'INVALID_REQUEST', 'expires_at must be in the future', 'expires_at');
    end if;
    -- Keys that have ended make room, oldest first, so a project never stores more than 1,000.
    if (select count(*) from api_keys where project_id = s.project_id) >= 1000 then
        delete from api_keys where project_id = s.project_id and id = (
            select old.id from api_keys old
            where old.project_id = s.project_id and key_status(old, s.now) <> 'ACTIVE'
            order by old.created_at limit 1);
        if not found then
            return refuse(s, 'FORBIDDEN', 'the project has 1,000 active keys; revoke one first');
        end if;
    end if;
    insert into api_keys (project_id, id, name, role, prefix, secret_hash, created_at, expires_at)
    values (s.project_id, p_id, p_name, p_role, p_prefix, p_secret_hash, s.now, p_expires_at)
    returning * into k;
    return answer(s, key_json(k, s));
end $$;
