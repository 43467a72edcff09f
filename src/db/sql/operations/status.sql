create type status_request as (resource text, run_id text);

create function status(call call, request status_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer_for_a_unit(caller, status_json(caller, request.resource, 100, p_run_id => request.run_id));
end $$;
