create type list_keys_request as ("limit" integer, cursor text);

-- The keys within the caller's prefix. Key ids rise with time, so the oldest come first.
create function list_keys(call call, request list_keys_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_rows refcursor;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    open v_rows for
        select key_json(api_key, caller), id::text
        from (select api_key, id, prefix from api_keys api_key where project_id = call.project_id offset 0) own
        where id > coalesce(request.cursor::uuid, nil_uuid()) and starts_with(prefix, caller.prefix)
        order by own.id;
    return answer(caller, page_json('keys', v_rows, request.limit));
end $$;
