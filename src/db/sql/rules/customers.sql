-- A project has at most one Stripe customer for its present owner, and may have more for its former owners.

create function is_subscribed(p_project uuid) returns boolean
language sql stable as $$ select exists (select from stripe_customers where project_id = p_project and status is not null) $$;

-- The end of the period that has been paid for, if any.
create function paid_until(p_project uuid) returns timestamptz
language sql stable as $$
    select max(least(renews_at, ends_at)) from stripe_customers
    where project_id = p_project and status in ('active', 'trialing')
$$;

-- Gives a number to a new reading of the customer from Stripe. If apply_reading() does not follow, the customer is due
-- again in half a minute.
create function begin_reading(p_customer text) returns json
language sql as $$
    update stripe_customers set readings_begun = readings_begun + 1, due_at = clock() + interval '30 seconds'
    where id = p_customer
    returning json_build_object('customer_id', id, 'number', readings_begun, 'closing', closing, 'is_former', is_former)
$$;
