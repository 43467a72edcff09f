create type leave_queue_request as (resource text, request_id text);

-- For a waiting call that ended without a grant or a denial. Its place is kept for a retry with the same request_id,
-- but other waiters may overtake it meanwhile.
create function leave_queue(call call, request leave_queue_request) returns reply
language plpgsql as $$
declare
    res resources := lock_known_resource(call.project_id, request.resource);
begin
    update tickets
    set present_until = '-infinity',
        kept_until = case when request.request_id is null then '-infinity'
                          else least(kept_until, clock_timestamp() + interval '10 seconds') end
    where claim = claim_of(call, res.name, request.request_id) and unindexed(seat_id = call.seat_id);
    if found then
        perform wake(res, read_standing(call.project_id, null));
    end if;
    return keep_waiting(null);
end $$;
