create type history_request as (resource text, "limit" integer, cursor text);

create function history(call call, request history_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_rows refcursor;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    open v_rows for
        select lease_json(lease, caller, false), lease.token::text from leases lease
        where lease.project_id = call.project_id and lease.resource = request.resource
          and lease.token < coalesce(request.cursor::bigint, 9007199254740992)
        order by lease.token desc;
    return answer(caller, page_json('leases', v_rows, request.limit));
end $$;
