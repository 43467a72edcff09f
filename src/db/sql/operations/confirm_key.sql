-- For a call that a node answers by itself: it only says whether the key is still good.
create function confirm_key(call call) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    return case when caller.refusal = 'key' then refuse_caller(caller) else answer(caller, 'null') end;
end $$;
