-- Makes the member who was offered the project its owner, and the owner an admin.
create function accept_project(p_project uuid, p_account uuid, p_free_projects integer, p_shown text) returns reply
language plpgsql as $$
declare
    v_reply reply;
begin
    perform from accounts where id = any (array[p_account, owner_of(p_project)]) order by id for update;
    v_reply := lock_project(p_project, p_account, 'reader');
    if v_reply.refused then
        return v_reply;
    elsif offered_to(p_project) is distinct from p_account or has_changed(p_shown, handover_facts(p_project, p_account)) then
        return refuse_changed(null);
    end if;
    v_reply := refuse_free_project(p_project, p_account, p_free_projects);
    if not v_reply.refused then
        perform write_owner(p_project, p_account, p_account, 'admin');
    end if;
    return v_reply;
end $$;
