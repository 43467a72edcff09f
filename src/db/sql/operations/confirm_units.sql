create type confirm_units_request as (units integer, request_id text);

-- Once a project has run out of units, a node sends this before each charged call. It refuses a call that is over
-- quota, without taking a lock or writing. A replay is free, and so passes.
create function confirm_units(call call, request confirm_units_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    -- The receipt is read after the units, since a copy of the request may just have taken the last unit.
    if lacks_units(caller, request.units) then
        if (find_receipt(call, request.request_id)).request_id is null then
            return refuse_over_quota(caller);
        end if;
    end if;
    return answer(caller, 'null');
end $$;
