create function revoke_invitation(p_project uuid, p_account uuid, p_invitation uuid) returns reply
language plpgsql as $$
declare
    v_reply reply := lock_project(p_project, p_account, 'admin', p_only_removes => true);
    v_email text := (select email from invitations where id = p_invitation and unindexed(project_id = p_project));
begin
    if v_reply.refused then
        return v_reply;
    elsif v_email is null then
        return refuse(null, 'INVALID_REQUEST', 'that invitation has been accepted or withdrawn already', 'invitation_id');
    end if;
    perform end_invitations(p_project, p_account, array[p_invitation], null);
    return v_reply;
end $$;
