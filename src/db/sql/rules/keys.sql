create function key_status(api_key api_keys, p_now timestamptz) returns text
language sql immutable as $$
    select case when api_key.revoked_at is not null then 'REVOKED'
                when api_key.expires_at <= p_now then 'EXPIRED' else 'ACTIVE' end
$$;

create function family_of(api_key api_keys) returns uuid
language sql immutable as $$ select coalesce(api_key.family, api_key.id) $$;

create function key_json(api_key api_keys, caller standing) returns json
language sql stable as $$
    select json_build_object(
        'key_id', api_key.id, 'status', key_status(api_key, caller.now), 'name', api_key.name, 'role', api_key.role,
        'prefix', nullif(api_key.prefix, ''), 'created_at', api_key.created_at, 'created_by', api_key.created_by,
        'expires_at', api_key.expires_at, 'revoked_at', api_key.revoked_at)
$$;

-- Changes to a project's keys take turns, so a key being revoked cannot make another meanwhile.
create function lock_keys(call call) returns standing
language plpgsql as $$
begin
    perform from projects where id = call.project_id for no key update;
    return read_standing(call);
end $$;

-- The opening of a call that names a key. Unless `refusal` is set, the caller may act on it.
create function open_key(call call, p_key uuid, out caller standing, out api_key api_keys, out refusal reply)
language plpgsql as $$
begin
    -- A call on an unknown key takes no lock, and so needs no flush.
    perform from api_keys where id = p_key and unindexed(project_id = call.project_id);
    if found then
        caller := lock_keys(call);
        select * into api_key from api_keys where id = p_key and unindexed(project_id = call.project_id);
    else
        caller := read_standing(call);
    end if;
    if caller.refusal is not null then
        refusal := refuse_caller(caller);
    elsif not found then
        refusal := refuse(caller, 'NOT_FOUND', 'this project has no such key; list the keys for their ids');
    elsif not starts_with(api_key.prefix, caller.prefix) then
        refusal := refuse(caller, 'FORBIDDEN', 'that key reaches beyond this key''s prefix; use a key that covers it');
    end if;
end $$;

-- Stores a key, unless it would have more reach than the caller's.
create function add_key(
    caller standing, p_actor jsonb, p_id uuid, p_secret_hash text, p_name text, p_role text, p_prefix text,
    p_expires_at timestamptz, p_family uuid default null
) returns reply
language plpgsql as $$
declare
    api_key api_keys;
begin
    if not starts_with(p_prefix, caller.prefix) then
        return refuse(caller, 'FORBIDDEN', format('the new key''s prefix must start with this key''s, %s',
                                             to_json(caller.prefix)), 'prefix');
    elsif coalesce(p_expires_at, 'infinity') > caller.key_expires_at then
        return refuse(caller, 'FORBIDDEN', 'the new key must expire no later than this key', 'expires_at');
    elsif p_expires_at <= caller.now then
        return refuse(caller, 'INVALID_REQUEST', 'expires_at must be in the future', 'expires_at');
    end if;
    -- Keys that have ended make room, oldest first, so a project never stores more than 1,000.
    if (select count(*) from api_keys where project_id = caller.project_id) >= 1000 then
        delete from api_keys where id = (
            select old.id from api_keys old
            where old.project_id = caller.project_id and key_status(old, caller.now) <> 'ACTIVE'
            order by old.created_at limit 1);
        if not found then
            return refuse(caller, 'FORBIDDEN', 'the project has 1,000 active keys; revoke one first');
        end if;
    end if;
    insert into api_keys (project_id, id, name, role, prefix, secret_hash, created_at, expires_at, family, created_by, account_id)
    values (caller.project_id, p_id, p_name, p_role, p_prefix, p_secret_hash, caller.now, p_expires_at, p_family, p_actor,
            case p_actor ->> 'kind' when 'account' then (p_actor ->> 'id')::uuid
                                    when 'key' then (select account_id from api_keys where id = (p_actor ->> 'id')::uuid) end)
    returning * into api_key;
    return answer(caller, key_json(api_key, caller));
end $$;

-- Revokes a key of a locked project, and returns it as the API shows it.
create function end_key(api_key api_keys, caller standing, p_actor jsonb) returns json
language plpgsql as $$
begin
    if api_key.revoked_at is null then
        update api_keys set revoked_at = caller.now where id = api_key.id returning * into api_key;
        perform audit(api_key.project_id, p_actor, 'key.revoke', null, key_detail(key_json(api_key, caller)));
    end if;
    return key_json(api_key, caller);
end $$;

-- The active keys that an account made, itself or with another of these keys.
create function keys_made_by(p_project uuid, p_account uuid) returns setof api_keys
language sql stable as $$
    select * from api_keys api_key where project_id = p_project and account_id = p_account and key_status(api_key, clock()) = 'ACTIVE'
    offset 0 -- A caller's `order by id` must not choose the index.
$$;
