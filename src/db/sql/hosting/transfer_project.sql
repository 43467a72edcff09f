-- Makes a member the owner, and the owner an admin.
create function transfer_project(p_project uuid, p_account uuid, p_member uuid, p_free_projects integer) returns reply
language plpgsql as $$
declare
    v_reply reply;
    v_before uuid;
begin
    perform from accounts where id = any (array[p_member, owner_of(p_project)]) order by id for update;
    v_reply := lock_project(p_project, p_account, 'owner');
    if v_reply.refused then
        return v_reply;
    elsif not exists (select from project_members where project_id = p_project and unindexed(account_id = p_member)) then
        return refuse(null, 'INVALID_REQUEST', 'that account is not a member, so the owner is unchanged', 'account_id');
    elsif (select plan from projects where id = p_project) = 'free' and count_free_projects(p_member) >= p_free_projects then
        return refuse(null, 'FORBIDDEN', format(
            'that member already owns as many free projects as an account may (%s); upgrade this one first', p_free_projects));
    end if;
    v_before := owner_of(p_project);
    perform write_owner(p_project, p_account, p_member);
    if v_before is not null then
        perform write_membership(p_project, p_account, v_before, 'admin');
    end if;
    return v_reply;
end $$;
