-- A project's members and invitations, and handing the project to a new owner.

create function list_team(p_project uuid) returns json
language sql @entry_point@ as $$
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

-- Queues an invitation, in place of any earlier one to that address. Nothing here depends on whether
-- the address has an account.
create function invite(p_project uuid, p_account uuid, p_email text, p_role text, p_per_day integer, p_lifetime_seconds integer)
returns reply
language plpgsql @entry_point@ as $$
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
    elsif is_outbox_full() then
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

-- Looks at an invitation without using it up.
create function find_invitation(p_secret_hash bytea) returns json
language sql @entry_point@ as $$
    select json_build_object('project_id', project.id, 'project_name', project.name, 'email', email, 'role', role,
                             'inviter', email_of(invited_by))
    from invitations invitation, lateral (select * from projects where id = invitation.project_id offset 0) project
    where secret_hash = p_secret_hash and expires_at > clock() and project.deleted_at is null and project.suspended_at is null
$$;

-- Uses up an invitation. Returns whether it made a session, or null if the invitation is not valid. It signs in only to
-- a new account, since invitations are often forwarded and must not give access to an account's other projects.
create function accept_invitation(p_secret_hash bytea, p_session_hash bytea, p_session_seconds integer) returns json
language plpgsql @entry_point@ as $$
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
        perform start_session(p_session_hash, account.id, p_session_seconds);
    end if;
    perform delete_invitations(array[invitation.id]);
    if project_access(invitation.project_id, account.id) is null then
        perform write_membership(invitation.project_id, account.id, account.id, invitation.role);
    end if;
    return to_json(v_is_new);
end $$;

create function revoke_invitation(p_project uuid, p_account uuid, p_invitation uuid) returns reply
language plpgsql @entry_point@ as $$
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

-- The operator's way to add a member, or to change its role. The account is made if need be.
create function add_member(p_project uuid, p_email text, p_role text) returns reply
language plpgsql @entry_point@ as $$
declare
    account accounts := lock_account(p_email);
    v_reply reply := lock_project(p_project, null, 'admin');
begin
    if v_reply.refused then
        return v_reply;
    elsif account.id = owner_of(p_project) then
        return refuse(null, 'INVALID_REQUEST', format('%s owns this project; use set-owner to change that', p_email), 'email');
    elsif project_access(p_project, account.id) is null then
        v_reply := refuse_full_team(p_project, p_email);
    end if;
    if not v_reply.refused then
        perform write_membership(p_project, null, account.id, p_role);
    end if;
    return v_reply;
end $$;

-- Changes a member's role, or with none removes the member. Anyone may remove themselves.
create function change_member(p_project uuid, p_account uuid, p_member uuid, p_role text, p_revokes_keys boolean, p_shown text)
returns reply
language plpgsql @entry_point@ as $$
declare
    v_is_leaving boolean := p_member = p_account and p_role is null;
    v_reply reply := lock_project(
        p_project, p_account, case when v_is_leaving and not p_revokes_keys then 'reader' else 'admin' end,
        p_only_removes => p_role is null);
    v_facts json := member_facts(p_project, p_member, p_role);
begin
    if v_reply.refused then
        return v_reply;
    elsif p_member = owner_of(p_project) then
        return refuse(null, 'FORBIDDEN', 'the owner cannot leave or be given a role; hand the project over first');
    elsif v_facts is null or has_changed(p_shown, v_facts) then
        return refuse_changed(null);
    end if;
    if p_revokes_keys and p_role is distinct from 'admin' then
        perform end_key(api_key, read_standing(p_project, null), actor_json(p_project, null, p_account))
        from (select api_key from keys_made_by(p_project, p_member) api_key order by id) made;
    end if;
    perform write_membership(p_project, p_account, p_member, p_role);
    return v_reply;
end $$;

-- Offers the project to a member. This replaces any earlier offer.
create function offer_project(p_project uuid, p_account uuid, p_member uuid, p_free_projects integer, p_shown text) returns reply
language plpgsql @entry_point@ as $$
declare
    v_reply reply := lock_project(p_project, p_account, 'owner');
    v_facts json := handover_facts(p_project, p_member);
    v_until timestamptz := clock() + interval '7 days';
    v_wait bigint;
begin
    if v_reply.refused then
        return v_reply;
    elsif v_facts is null or has_changed(p_shown, v_facts) then
        return refuse_changed(null);
    end if;
    v_reply := refuse_free_project(p_project, p_member, p_free_projects);
    if v_reply.refused then
        return v_reply;
    end if;
    v_wait := throttle('offers of ' || p_project, 10, interval '24 hours');
    if v_wait is not null then
        return refuse_throttled('this project has been offered too often', v_wait);
    elsif offered_to(p_project) <> p_member then
        perform end_offer(p_project, p_account);
    end if;
    update project_members set offered_until = case when account_id = p_member then v_until end where project_id = p_project;
    perform tell(p_project, p_account, array[p_member], jsonb_build_object('event', 'offered', 'until', v_until));
    perform audit_project(p_project, p_account, 'owner.offer', jsonb_build_object('email', email_of(p_member)));
    return v_reply;
end $$;

-- The owner withdraws the offer to this member, or the member declines it.
create function cancel_offer(p_project uuid, p_account uuid, p_member uuid) returns reply
language plpgsql @entry_point@ as $$
declare
    v_reply reply := lock_project(
        p_project, p_account, case when p_member = p_account then 'reader' else 'owner' end, p_only_removes => true);
begin
    if v_reply.refused then
        return v_reply;
    elsif offered_to(p_project) is distinct from p_member then
        return refuse_changed(null);
    end if;
    perform end_offer(p_project, p_account);
    return v_reply;
end $$;

-- Makes the member who was offered the project its owner, and the owner an admin.
create function accept_project(p_project uuid, p_account uuid, p_free_projects integer, p_shown text) returns reply
language plpgsql @entry_point@ as $$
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

-- The operator's way to change the owner. The previous owner keeps no access.
create function set_owner(p_project uuid, p_email text) returns reply
language plpgsql @entry_point@ as $$
declare
    account accounts := lock_account(p_email);
    v_reply reply := lock_project(p_project, null, 'owner');
begin
    if not v_reply.refused then
        perform write_owner(p_project, null, account.id, null);
    end if;
    return v_reply;
end $$;
