create type get_lease_request as (lease_id uuid);

create function get_lease(call call, request get_lease_request) returns reply
language plpgsql as $$
declare
    opened record := open_lease(call, request.lease_id);
    caller standing := opened.caller;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    end if;
    perform settle(opened.res, caller);
    return answer(caller, lease_json(opened.lease, caller, true));
end $$;
