-- Lets one request at a time make a project's Checkout page. Returns whether this request may. The claim expires after
-- two minutes, in case its node dies.
create function claim_checkout(p_project uuid) returns json
language sql as $$ select to_json(throttle('checkout ' || p_project, 1, interval '2 minutes') is null) $$;
