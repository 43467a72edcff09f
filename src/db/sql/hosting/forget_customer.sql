-- Returns whether the customer existed.
create function forget_customer(p_customer text) returns json
language sql as $$
    with deleted as (delete from stripe_customers where id = p_customer returning id)
    select to_json(exists (select from deleted))
$$;
