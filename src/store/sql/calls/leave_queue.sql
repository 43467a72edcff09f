-- A waiting call ended without a grant or a denial. Its place is kept for a retry with the same
-- request_id, but it is passed over meanwhile.
create function leave_queue(p_project uuid, p_resource text, p_request_id text, p_waiter uuid) returns void
language plpgsql as $$
declare
    r resources := lock_known_resource(p_project, p_resource);
begin
    update tickets
    set present_until = '-infinity',
        kept_until = case when p_request_id is null then '-infinity'
                          else least(kept_until, clock_timestamp() + interval '10 seconds') end
    where project_id = p_project and resource = r.name
      and claim = coalesce(p_request_id, p_waiter::text) and waiter_id = p_waiter;
    if found then
        perform wake(r, read_standing(p_project, null));
    end if;
    perform set_config('synchronous_commit', 'off', true);
end $$;
