-- What a node needs to recognise a key; null if the key is unknown or has ended. Each call reads
-- the key's standing again, in its own transaction.
create function find_key(p_key uuid) returns json
language plpgsql as $$
begin
    return (
        select json_build_object(
            'project_id', api_key.project_id, 'role', api_key.role, 'prefix', api_key.prefix, 'secret_hash', api_key.secret_hash,
            'calls_per_minute', plan.calls_per_minute, 'burst', plan.burst_calls)
        from api_keys api_key
        join projects project on project.id = api_key.project_id
        join plans plan on plan.name = project.plan
        where api_key.id = p_key and key_status(api_key, clock()) = 'ACTIVE' and project.deleted_at is null);
end $$;
