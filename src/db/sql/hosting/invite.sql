-- Queues an invitation, in place of any earlier one to that address. Nothing here depends on whether
-- the address has an account.
create function invite(p_project uuid, p_account uuid, p_email text, p_role text, p_per_day integer, p_lifetime_seconds integer)
returns reply
language plpgsql as $$
declare
    v_reply reply := lock_project(p_project, p_account, 'admin');
    v_id uuid := gen_random_uuid();
    v_wait bigint;
begin
    if v_reply.refused then
        return v_reply;
    elsif p_email = email_of(owner_of(p_project))
          or exists (select from project_members where project_id = p_project and email_of(account_id) = p_email) then
        return refuse(null, 'INVALID_REQUEST', 'that address is in the project already', 'email');
    elsif exists (select from outbox order by due_at offset 10000) then
        return refuse(null, 'UNAVAILABLE', 'too much mail is waiting to be sent; try again later');
    end if;
    v_reply := refuse_full_team(p_project, p_email);
    if v_reply.refused then
        return v_reply;
    end if;
    v_wait := throttle('invitations by ' || coalesce(mailbox(email_of(p_account)), 'operator'), p_per_day, interval '24 hours');
    if v_wait is not null then
        return refuse_throttled('you have sent too many invitations', v_wait);
    end if;
    v_wait := throttle(format('invitations from %s to %s', p_project, mailbox(p_email)), 3, interval '24 hours');
    if v_wait is not null then
        return refuse_throttled('this address has been invited too often', v_wait);
    end if;
    perform end_invitations(p_project, p_account, invitations_to(p_project, p_email), 'replaced');
    insert into invitations (id, project_id, email, role, invited_by, expires_at)
    values (v_id, p_project, p_email, p_role, p_account, clock() + seconds(p_lifetime_seconds));
    insert into outbox (id, recipient, kind, details, due_at, expires_at)
    values (v_id, p_email, 'invitation', jsonb_build_object('inviter', email_of(p_account), 'role', p_role),
            clock(), clock() + seconds(p_lifetime_seconds));
    perform audit_project(p_project, p_account, 'invitation.create', jsonb_build_object('email', p_email, 'role', p_role));
    return v_reply;
end $$;
