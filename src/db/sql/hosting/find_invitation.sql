-- Looks at an invitation without using it up.
create function find_invitation(p_secret_hash bytea) returns json
language sql as $$
    select json_build_object('project_id', project.id, 'project_name', project.name, 'email', email, 'role', role,
                             'inviter', email_of(invited_by))
    from invitations invitation, lateral (select * from projects where id = invitation.project_id offset 0) project
    where secret_hash = p_secret_hash and expires_at > clock() and project.deleted_at is null and project.suspended_at is null
$$;
