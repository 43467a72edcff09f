create type list_resources_request as (prefix text, overdue boolean, "limit" integer, cursor text);

create function list_resources(call call, request list_resources_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_rows refcursor;
    v_prefix text := narrower_prefix(request.prefix, caller.prefix);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    if request.overdue then
        open v_rows for
            select case when due_at <= caller.now then status_json(caller, resource, 1) end, resource from expectations
            where project_id = call.project_id and resource >= v_prefix and resource < prefix_end(v_prefix)
              and resource > coalesce(request.cursor, '')
            order by resource;
    else
        open v_rows for
            select status_json(caller, name, 1), name from resources
            where project_id = call.project_id and name >= v_prefix and name < prefix_end(v_prefix)
              and name > coalesce(request.cursor, '')
            order by name;
    end if;
    return answer(caller, page_json('resources', v_rows, request.limit));
end $$;
