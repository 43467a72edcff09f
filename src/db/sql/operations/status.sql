create type status_request as (resource text, run_id text);

create function status(call call, request status_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_status json;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    v_status := status_json(caller, request.resource, 100, p_run_id => request.run_id);
    return case when charge(caller, 1) then answer(caller, v_status) else refuse_over_quota(caller) end;
end $$;
