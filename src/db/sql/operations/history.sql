create type history_request as (resource text, "limit" integer, cursor text);

create function history(call call, request history_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer(caller, (
        select page_json('leases', array_agg(entry), array_agg(token::text), request.limit) from (
            select lease_json(lease, caller, false) as entry, lease.token from leases lease
            where lease.project_id = call.project_id and lease.resource = request.resource
              and lease.token < coalesce(request.cursor::bigint, 9007199254740992)
            order by lease.token desc limit request.limit + 1) page));
end $$;
