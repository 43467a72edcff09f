create type list_keys_request as ("limit" integer, cursor text);

-- The keys within the caller's prefix. Key ids rise with time, so the oldest come first.
create function list_keys(call call, request list_keys_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer(caller, (
        select page_json('keys', array_agg(key), array_agg(id::text), request.limit) from (
            select key_json(api_key, caller) as key, api_key.id from api_keys api_key
            where api_key.project_id = call.project_id and api_key.id > coalesce(request.cursor, '00000000000000000000000000000000')::uuid
              and starts_with(api_key.prefix, caller.prefix)
            order by api_key.id limit request.limit + 1) page));
end $$;
