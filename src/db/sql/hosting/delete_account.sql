-- Deletes an account with the projects that it owns, and takes it out of the others. Nodes then end
-- the subscriptions. `p_shown` is null if the operator does it.
create function delete_account(p_account uuid, p_shown text) returns reply
language plpgsql as $$
declare
    v_email text;
    v_is_suspended boolean;
    v_actor uuid := case when p_shown is not null then p_account end;
    v_project uuid;
begin
    -- A hand-over takes this lock too, so what the account owns cannot change from here on.
    select email, suspension_reason is not null into v_email, v_is_suspended from accounts where id = p_account for update;
    perform from projects where id = any (array(select projects_of(p_account))) order by id for no key update;
    if v_actor is not null and (v_is_suspended or exists (select from owned_projects(p_account) where suspended_at is not null)) then
        return refuse(null, 'FORBIDDEN', 'this account has a suspended project, so it cannot be deleted; '
                                         'ask the operator of the service');
    elsif has_changed(p_shown, account_facts(p_account)) then
        return refuse_changed(null);
    end if;
    perform delete_project(id, v_actor) from owned_projects(p_account);
    delete from links where email = v_email;
    for v_project in select projects_of(p_account) order by 1 loop
        perform write_membership(v_project, v_actor, p_account, null);
    end loop;
    delete from outbox where recipient = v_email;
    delete from accounts where id = p_account;
    return answer(null, 'null');
end $$;
