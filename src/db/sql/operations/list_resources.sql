create type list_resources_request as (prefix text, overdue boolean, "limit" integer, cursor text);

create function list_resources(call call, request list_resources_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_prefix text := narrower_prefix(request.prefix, caller.prefix);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer(caller, (
        select page_json('resources', array_agg(status_json(caller, name, 1)), array_agg(name), request.limit) from (
            (select name from resources
             where not request.overdue and project_id = call.project_id and name >= v_prefix and name < prefix_end(v_prefix)
               and name > coalesce(request.cursor, '')
             order by name limit request.limit + 1)
            union all
            (select resource from expectations
             where request.overdue and project_id = call.project_id and resource >= v_prefix and resource < prefix_end(v_prefix)
               and resource > coalesce(request.cursor, '') and unindexed(due_at <= caller.now)
             order by resource limit request.limit + 1)) page));
end $$;
