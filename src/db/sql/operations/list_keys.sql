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
            select key_json(api_key, caller) as key, id
            from (select api_key, id, prefix from api_keys api_key where project_id = call.project_id offset 0) own
            where id > coalesce(request.cursor::uuid, nil_uuid()) and starts_with(prefix, caller.prefix)
            order by id limit request.limit + 1) page));
end $$;
