-- What a node needs to recognise a key; null if the key is unknown or has ended. Each call reads
-- the key's standing again, in its own transaction.
create function find_key(p_key uuid) returns json
language plpgsql as $$
begin
    return (
        select json_build_object(
            'project_id', api_key.project_id, 'role', api_key.role, 'prefix', api_key.prefix, 'secret_hash', api_key.secret_hash,
            'family', family_of(api_key), 'calls_per_minute', api_key.calls_per_minute, 'burst', api_key.burst_calls)
        from api_keys api_key
        where api_key.id = p_key and key_status(api_key, clock()) = 'ACTIVE' and api_key.project_exists);
end $$;
