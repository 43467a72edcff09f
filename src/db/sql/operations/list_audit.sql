create type list_audit_request as ("limit" integer, cursor text);

create function list_audit(call call, request list_audit_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_rows refcursor;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif caller.prefix <> '' then
        return refuse(caller, 'FORBIDDEN', 'the audit trail covers the whole project; use an admin key with no prefix');
    end if;
    open v_rows for
        select audit_json(entry), number::text
        from audit_entries entry
        where project_id = call.project_id and number < coalesce(request.cursor::bigint, 9007199254740992)
        order by entry.number desc;
    return answer(caller, page_json('entries', v_rows, request.limit));
end $$;
