-- Begins a reading of this customer, or with none, of the one that is due first.
create function claim_customer(p_customer text) returns json
language plpgsql as $$
declare
    v_now timestamptz := clock();
begin
    if p_customer is not null then
        return begin_reading(p_customer);
    end if;
    -- However a project was deleted, and whether or not it has been swept, its customer is closed.
    update stripe_customers set closing = true, due_at = v_now
    where id = any (array(
        select id from stripe_customers where project_id is null and not closing
        union all
        select unnest(array(select id from stripe_customers where project_id = project.id))
        from projects project where deleted_at is not null)) and not closing;
    return begin_reading((select id from stripe_customers where due_at <= v_now
                          order by due_at limit 1 for update skip locked));
end $$;
