create type revoke_key_request as (key_id uuid, shown text);

create function revoke_key(call call, request revoke_key_request) returns reply
language plpgsql as $$
declare
    opened record := open_key(call, request.key_id);
    caller standing := opened.caller;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    elsif has_changed(request.shown, key_facts(caller, request.key_id)) then
        return refuse_changed(caller);
    end if;
    return answer(caller, end_key(opened.api_key, caller, actor_of(call)));
end $$;
