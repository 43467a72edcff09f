-- Returns the project's customer, which is not `p_customer` if another call added one first. Null if the account no
-- longer owns the project.
create function add_customer(p_project uuid, p_customer text, p_account uuid default null) returns json
language plpgsql as $$
begin
    if (lock_project(p_project, p_account, 'owner')).refused then
        return null;
    end if;
    insert into stripe_customers (id, project_id, due_at) select p_customer, p_project, clock() + interval '1 hour'
    where not exists (select from stripe_customers where project_id = p_project and not is_former);
    return (select to_json(id) from stripe_customers where project_id = p_project and not is_former);
end $$;
