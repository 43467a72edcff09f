-- Changes a member's role, or with none removes the member. Anyone may remove themselves.
create function change_member(p_project uuid, p_account uuid, p_member uuid, p_role text) returns reply
language plpgsql as $$
declare
    v_reply reply := lock_project(
        p_project, p_account, case when p_member = p_account and p_role is null then 'reader' else 'admin' end,
        p_only_removes => p_role is null);
begin
    if v_reply.refused then
        return v_reply;
    elsif p_member = owner_of(p_project) then
        return refuse(null, 'FORBIDDEN', 'the owner cannot leave or be given a role; hand the project over first');
    elsif not exists (select from project_members where project_id = p_project and unindexed(account_id = p_member)) then
        return refuse(null, 'INVALID_REQUEST', 'that account is not a member, so nothing was done', 'account_id');
    end if;
    perform write_membership(p_project, p_account, p_member, p_role);
    return v_reply;
end $$;
