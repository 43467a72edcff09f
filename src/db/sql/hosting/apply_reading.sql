-- Records what Stripe said of a customer, unless a later reading has been recorded. Moves a project
-- only between free and pro, so a plan that the operator gave it stays.
create function apply_reading(
    p_customer text, p_number bigint, p_paid boolean, p_status text, p_renews_at timestamptz, p_ends_at timestamptz
) returns void
language plpgsql as $$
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
