-- Deletes an account with the projects that it owns, and takes it out of the others. Nodes then end
-- the subscriptions.
create function delete_account(p_account uuid) returns reply
language plpgsql as $$
declare
    v_email text;
    v_project uuid;
begin
    -- A transfer takes this lock too, so what the account owns cannot change from here on.
    select email into v_email from accounts where id = p_account for update;
    perform from projects where id = any (array(select projects_of(p_account))) order by id for no key update;
    if exists (select from owned_projects(p_account) where suspended_at is not null) then
        return refuse(null, 'FORBIDDEN', 'this account has a suspended project, so it cannot be deleted; '
                                         'ask the operator of the service');
    end if;
    update projects set deleted_at = clock() where id = any (array(select id from owned_projects(p_account)));
    delete from outbox where recipient = v_email;
    delete from links where email = v_email;
    for v_project in select projects_of(p_account) order by 1 loop
        perform write_membership(v_project, p_account, p_account, null);
    end loop;
    delete from accounts where id = p_account;
    return answer(null, 'null');
end $$;
