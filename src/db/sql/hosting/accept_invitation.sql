-- Uses up an invitation. Returns whether it made a session, or null if the invitation is not valid. It signs in only to
-- a new account, since invitations are often forwarded and must not give access to an account's other projects.
create function accept_invitation(p_secret_hash bytea, p_session_hash bytea, p_session_seconds integer) returns json
language plpgsql as $$
declare
    invitation invitations;
    account accounts;
    v_is_new boolean;
begin
    select * into invitation from invitations where secret_hash = p_secret_hash and expires_at > clock();
    if not found then
        return null;
    end if;
    v_is_new := not exists (select from accounts where email = invitation.email);
    account := lock_account(invitation.email);
    if (lock_project(invitation.project_id, null, 'admin')).refused then
        return null;
    elsif find_invitation(p_secret_hash) is null then
        return null;
    end if;
    if v_is_new then
        insert into sessions (secret_hash, account_id, expires_at)
        values (p_session_hash, account.id, clock() + seconds(p_session_seconds));
    end if;
    perform delete_invitations(array[invitation.id]);
    if project_access(invitation.project_id, account.id) is null then
        perform write_membership(invitation.project_id, account.id, account.id, invitation.role);
    end if;
    return to_json(v_is_new);
end $$;
