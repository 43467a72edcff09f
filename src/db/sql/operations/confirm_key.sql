-- Checks that the key is still valid, for a call that the node otherwise answers by itself.
create function confirm_key(call call) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    return case when caller.refusal = 'key' then refuse_caller(caller) else answer(caller, 'null') end;
end $$;
