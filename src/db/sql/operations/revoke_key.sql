create type revoke_key_request as (key_id uuid);

create function revoke_key(call call, request revoke_key_request) returns reply
language plpgsql as $$
declare
    opened record := open_key(call, request.key_id);
    caller standing := opened.caller;
    api_key api_keys;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    end if;
    update api_keys set revoked_at = coalesce(revoked_at, caller.now)
    where id = request.key_id returning * into api_key;
    if (opened.api_key).revoked_at is null then
        perform audit(call.project_id, actor_of(call), 'key.revoke', null, key_detail(key_json(api_key, caller)));
    end if;
    return answer(caller, key_json(api_key, caller));
end $$;
