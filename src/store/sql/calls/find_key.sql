-- What a node needs to recognise a key; null if the key is unknown or has ended. Each call reads
-- the key's standing again, in its own transaction.
create function find_key(p_key uuid) returns json
language plpgsql as $$
begin
    return (
        select json_build_object(
            'project_id', k.project_id, 'role', k.role, 'prefix', k.prefix, 'secret_hash', k.secret_hash,
            'calls_per_minute', n.calls_per_minute, 'burst', n.burst)
        from api_keys k
        join projects p on p.id = k.project_id
        join plans n on n.name = p.plan
        where k.id = p_key and key_status(k, clock()) = 'ACTIVE' and p.deleted_at is null);
end $$;
