create type create_key_request as (
    name text, role text, prefix text, expires_at timestamptz, new_key_id uuid, secret_hash text
);

create function create_key(call call, request create_key_request) returns reply
language plpgsql as $$
declare
    caller standing := lock_keys(call);
    v_reply reply;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    v_reply := add_key(caller, actor_of(call), request.new_key_id, request.secret_hash, request.name, request.role,
                       coalesce(request.prefix, ''), request.expires_at);
    if not v_reply.refused then
        perform audit(call.project_id, actor_of(call), 'key.create', null, key_detail(v_reply.body));
    end if;
    return v_reply;
end $$;
