-- What a node needs to recognise each of these keys, unless it is unknown or has ended. Each call reads
-- its key's standing again, in its own transaction.
create function find_keys(p_keys uuid[]) returns json
language plpgsql as $$
begin
    return (
        select coalesce(json_object_agg(api_key.id, json_build_object(
            'project_id', api_key.project_id, 'role', api_key.role, 'prefix', api_key.prefix, 'secret_hash', api_key.secret_hash,
            'family', family_of(api_key), 'calls_per_minute', api_key.calls_per_minute, 'burst', api_key.burst_calls)), '{}')
        from api_keys api_key
        where api_key.id = any (p_keys) and key_status(api_key, clock()) = 'ACTIVE' and api_key.project_exists);
end $$;
