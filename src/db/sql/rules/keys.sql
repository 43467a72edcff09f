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
        'last_used_at', api_key.last_used_at, 'expires_at', api_key.expires_at, 'revoked_at', api_key.revoked_at)
$$;

-- Changes to a project's keys take turns, so a key cannot create another key while it is being revoked.
create function lock_keys(call call) returns standing
language plpgsql as $$
begin
    perform from projects where id = call.project_id for no key update;
    return read_standing(call);
end $$;

-- The first step of a call that names a key. Unless `refusal` is set, the caller may act on that key.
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

-- Stores a key, unless its prefix is wider or its expiry is later than that of the caller's key.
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
            order by old.created_at limit 1)
        returning * into api_key;
        if not found then
            return refuse(caller, 'FORBIDDEN', 'the project has 1,000 active keys; revoke one first');
        end if;
        -- The deleted key's children move to its parent. Otherwise a thief could hide a key from descendants_of().
        update api_keys set parent_id = api_key.parent_id where project_id = caller.project_id and parent_id = api_key.id;
    end if;
    insert into api_keys (project_id, id, name, role, prefix, secret_hash, created_at, expires_at, family, created_by,
                          parent_id, account_id)
    values (caller.project_id, p_id, p_name, p_role, p_prefix, p_secret_hash, caller.now, p_expires_at, p_family, p_actor,
            case when p_actor ->> 'kind' = 'key' then (p_actor ->> 'id')::uuid end,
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

-- The active keys that an account made, directly or through a chain of keys.
create function keys_made_by(p_project uuid, p_account uuid) returns setof api_keys
language sql stable as $$
    select * from api_keys api_key where project_id = p_project and account_id = p_account and key_status(api_key, clock()) = 'ACTIVE'
    offset 0 -- A caller's `order by id` must not choose the index.
$$;

-- The keys that a key made or rotated, directly or through a chain of keys. It includes ended keys, and leaves out
-- `p_except` and its descendants.
create function descendants_of(p_project uuid, p_key uuid, p_except uuid) returns uuid[]
language plpgsql stable as $$
begin
    return array(
        with recursive own as materialized (select id, parent_id from api_keys where project_id = p_project),
        line as (
            select p_key as id
            union
            select own.id from line join own on own.parent_id = line.id where own.id is distinct from p_except)
        select id from line where id <> p_key order by id);
end $$;

-- The leases of these keys that are live or, with `p_blocking`, still keep their slot empty after a revoke.
-- An index by key would slow every grant, so it reads the project's holders, up to a million.
create function leases_of_keys(caller standing, p_keys uuid[], p_blocking boolean) returns table (id uuid, resource text)
language sql stable as $$
    select id, resource
    from (select id, resource, key_id, end_reason, expires_at from leases
          where project_id = caller.project_id and holds_slot order by resource, slot limit 1000000) holders
    where key_id in (select unnest(p_keys))
      and case when end_reason is null then expires_at > caller.now else p_blocking and end_reason = 'revoked' end
$$;

-- What is left after a key is revoked: the live leases of the keys `p_holders`, and the active keys among `p_made`.
create function key_remains(
    caller standing, p_holders uuid[], p_made uuid[], p_blocking boolean default false,
    out live_leases json, out made_keys json, out left_out text[]
)
language plpgsql stable as $$
declare
    v_rows refcursor;
    v_leases page;
    v_keys page;
begin
    open v_rows for
        select (select lease_json(lease, caller, false) from leases lease where lease.id = held.id), ''
        from leases_of_keys(caller, p_holders, p_blocking) held;
    v_leases := take_page(v_rows, 100, status_bytes());
    open v_rows for
        select key_json(api_key, caller), '' from api_keys api_key
        where id = any (p_made) and key_status(api_key, caller.now) = 'ACTIVE' order by id;
    v_keys := take_page(v_rows, 100, status_bytes());
    live_leases := v_leases.entries;
    made_keys := v_keys.entries;
    left_out := nullif(array_remove(array[case when v_leases.cut_after is not null then 'live_leases' end,
                                          case when v_keys.cut_after is not null then 'made_keys' end], null), '{}');
end $$;
