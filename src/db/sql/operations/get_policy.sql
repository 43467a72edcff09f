create type get_policy_request as (resource text);

create function get_policy(call call, request get_policy_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    res resources;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    select * into res from resources where project_id = call.project_id and name = request.resource;
    return answer(caller, policy_json(res, request.resource));
end $$;
