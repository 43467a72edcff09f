-- Stripe's customers. A reading is one fetch of a customer's subscription from Stripe.

create function has_subscription(p_project uuid) returns json
language sql @entry_point@ as $$ select to_json(is_subscribed(p_project)) $$;

-- Returns the project's customer, which is not `p_customer` if another call added one first. Null if the account no
-- longer owns the project.
create function add_customer(p_project uuid, p_customer text, p_account uuid default null) returns json
language plpgsql @entry_point@ as $$
begin
    if (lock_project(p_project, p_account, 'owner')).refused then
        return null;
    end if;
    insert into stripe_customers (id, project_id, due_at) select p_customer, p_project, clock() + interval '1 hour'
    where not exists (select from stripe_customers where project_id = p_project and not is_former);
    return (select to_json(id) from stripe_customers where project_id = p_project and not is_former);
end $$;

-- Lets one request at a time make a project's Checkout page. Returns whether this request may. The claim expires after
-- two minutes, in case its node dies.
create function claim_checkout(p_project uuid) returns json
language sql @entry_point@ as $$ select to_json(throttle('checkout ' || p_project, 1, interval '2 minutes') is null) $$;

create function release_checkout(p_project uuid) returns void
language sql @entry_point@ as $$ delete from throttles where subject_hash = sha256(convert_to('checkout ' || p_project, 'UTF8')) $$;

-- Begins a reading of this customer from Stripe. If `p_customer` is null, it takes the customer that is due first.
create function claim_customer(p_customer text) returns json
language plpgsql @entry_point@ as $$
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

-- Records what Stripe said of a customer, unless a later reading has been recorded. Moves a project
-- only between free and pro, so a plan that the operator gave it stays.
create function apply_reading(
    p_customer text, p_number bigint, p_paid boolean, p_status text, p_renews_at timestamptz, p_ends_at timestamptz
) returns void
language plpgsql @entry_point@ as $$
declare
    v_now timestamptz := clock();
    customer stripe_customers;
    v_before text := case when p_paid then 'free' else 'pro' end;
    v_after text := case when p_paid then 'pro' else 'free' end;
begin
    -- The project is locked before the customer, in the same order as when a sweep deletes the project.
    perform from projects where id = (select project_id from stripe_customers where id = p_customer)
    for no key update;
    select * into customer from stripe_customers where id = p_customer for update;
    if not found or customer.closing or customer.reading_applied >= p_number then
        return;
    end if;
    update stripe_customers
    set reading_applied = p_number, paid = p_paid, status = p_status, renews_at = p_renews_at, ends_at = p_ends_at,
        -- In case an event is lost, look again when the period is over, and within a day.
        due_at = case when p_number < readings_begun then due_at else greatest(
            least(p_renews_at, p_ends_at, v_now + interval '24 hours'), v_now) + interval '5 minutes' end
    where id = p_customer;
    update projects set plan = v_after where id = customer.project_id and plan = v_before
      and (p_paid or (customer.paid and not exists (select from stripe_customers where project_id = customer.project_id and paid)));
    if found then
        perform audit(customer.project_id, '{"kind": "billing", "id": null, "name": "Stripe"}', 'plan.change', null,
                      jsonb_build_object('plan', v_after, 'previous_plan', v_before));
    end if;
end $$;

-- Returns whether the customer existed.
create function forget_customer(p_customer text) returns json
language sql @entry_point@ as $$
    with deleted as (delete from stripe_customers where id = p_customer returning id)
    select to_json(exists (select from deleted))
$$;
