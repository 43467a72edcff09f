create function list_team(p_project uuid) returns json
language sql as $$
    select json_build_object(
        'owner', email_of(owner_of(p_project)),
        'members', array(
            select json_build_object('account_id', account_id, 'email', email_of(account_id), 'role', role, 'added_at', added_at,
                                     'offered_until', case when offered_until > clock() then offered_until end)
            from project_members where project_id = p_project order by email_of(account_id) collate "C"),
        'invitations', array(
            select json_build_object('invitation_id', id, 'email', email, 'role', role, 'expires_at', expires_at)
            from invitations where project_id = p_project and expires_at > clock() order by email collate "C"))
$$;
