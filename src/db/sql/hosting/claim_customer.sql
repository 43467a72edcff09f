-- Begins a reading of this customer from Stripe. If `p_customer` is null, it takes the customer that is due first.
create function claim_customer(p_customer text) returns json
language plpgsql as $$
declare
    v_now timestamptz := clock();
begin
    if p_customer is not null then
        return begin_reading(p_customer);
    end if;
    -- Mark the customers of deleted projects for closing, whether or not the project's row has been swept yet.
    update stripe_customers set closing = true, due_at = v_now
    where id = any (array(
        select id from stripe_customers where project_id is null and not closing
        union all
        select unnest(array(select id from stripe_customers where project_id = project.id))
        from projects project where deleted_at is not null)) and not closing;
    return begin_reading((select id from stripe_customers where due_at <= v_now
                          order by due_at limit 1 for update skip locked));
end $$;
