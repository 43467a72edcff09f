-- Changes to a team lock accounts first, then the project, and write to the audit trail last.

create function is_operator(p_account uuid) returns boolean
language sql stable as $$ select exists (select from accounts where id = p_account and unindexed(email is null)) $$;

-- `owner`, a member's role, or null if the account has no access. The operator counts as every project's owner.
create function project_access(p_project uuid, p_account uuid) returns text
language sql stable as $$
    select case when owner_of(p_project) = p_account or is_operator(p_account) then 'owner'
                else (select role from project_members where project_id = p_project and unindexed(account_id = p_account)) end
$$;

-- Locks a project, and then refuses unless the account has the access `p_needed`. A null account is the command line.
-- While the project is suspended, only the operator may change it, unless the change only takes access away.
create function lock_project(p_project uuid, p_account uuid, p_needed text, p_only_removes boolean default false) returns reply
language plpgsql as $$
declare
    v_ranks text[] := array['reader', 'worker', 'admin', 'owner'];
    v_access text;
    v_is_suspended boolean;
begin
    select suspended_at is not null into v_is_suspended from projects where id = p_project and deleted_at is null for no key update;
    if found then
        v_access := case when p_account is null then 'owner' else project_access(p_project, p_account) end;
    end if;
    if v_access is null then
        return refuse(null, 'NOT_FOUND', 'there is no such project');
    elsif array_position(v_ranks, v_access) < array_position(v_ranks, p_needed) then
        return refuse(null, 'FORBIDDEN', 'your role in this project has changed, so nothing was done');
    elsif v_is_suspended and p_account is not null and not is_operator(p_account) and not p_only_removes then
        return refuse_suspended(null);
    end if;
    return answer(null, 'null');
end $$;

create function email_of(p_account uuid) returns text
language sql stable as $$ select email from accounts where id = p_account $$;

create function owner_of(p_project uuid) returns uuid
language sql stable as $$ select account_id from project_owners where project_id = p_project $$;

create function refuse_full_team(p_project uuid, p_email text) returns reply
language sql as $$
    select case when (select count(*) from project_members where project_id = p_project)
                   + (select count(*) from invitations where project_id = p_project and email <> p_email and expires_at > clock()) >= 100
                then refuse(null, 'FORBIDDEN', 'a project can have 100 members and invitations; remove one first')
                else answer(null, 'null') end
$$;

-- Also deletes their mail, if it has not been sent yet.
create function delete_invitations(p_ids uuid[]) returns void
language sql as $$
    delete from outbox where id = any (p_ids);
    delete from invitations where id = any (p_ids);
$$;

-- Ends invitations that have not been accepted. `p_reason` is null if someone withdrew them by hand.
create function end_invitations(p_project uuid, p_account uuid, p_ids uuid[], p_reason text) returns void
language plpgsql as $$
declare
    v_details jsonb[] := array(
        select jsonb_strip_nulls(jsonb_build_object('email', email, 'role', role, 'reason', p_reason))
        from invitations where id = any (p_ids) and unindexed(expires_at > clock()) order by email collate "C");
begin
    perform delete_invitations(p_ids);
    perform audit_project(p_project, p_account, 'invitation.revoke', detail) from unnest(v_details) detail;
end $$;

create function invitations_from(p_project uuid, p_sender uuid) returns uuid[]
language sql stable as $$ select array(select id from invitations where project_id = p_project and invited_by = p_sender) $$;

create function invitations_to(p_project uuid, p_email text) returns uuid[]
language sql stable as $$ select array(select id from invitations where project_id = p_project and email = p_email) $$;

-- The owner and the members.
create function team_of(p_project uuid) returns uuid[]
language sql stable as $$ select owner_of(p_project) || array(select account_id from project_members where project_id = p_project) $$;

-- Queues a mail to each recipient about a change that `p_account` made. `p_account` itself gets no mail.
create function tell(p_project uuid, p_account uuid, p_recipients uuid[], p_news jsonb) returns void
language sql as $$
    insert into outbox (id, recipient, kind, details, due_at, expires_at)
    select gen_random_uuid(), email_of(recipient), 'team',
           jsonb_build_object('project_id', id, 'project_name', name, 'by', email_of(p_account), 'news', p_news),
           clock(), clock() + interval '7 days'
    from projects, (select distinct recipient from unnest(p_recipients) recipient) recipients
    where id = p_project and deleted_at is null and recipient is distinct from p_account and email_of(recipient) is not null
$$;

-- Adds a member to a locked project, changes its role, or with no role removes it.
create function write_membership(p_project uuid, p_account uuid, p_member uuid, p_role text) returns void
language plpgsql as $$
declare
    v_email text := email_of(p_member);
    v_before text := (select role from project_members where project_id = p_project and unindexed(account_id = p_member));
begin
    if v_before is not distinct from p_role then
        return;
    elsif v_before is null then
        insert into project_members values (p_project, p_member, p_role, clock());
    elsif p_role is not null then
        update project_members set role = p_role where project_id = p_project and unindexed(account_id = p_member);
        -- The limit keeps an admin from flooding a member with mail.
        if throttle(format('role mail from %s to %s', p_project, p_member), 10, interval '24 hours') is null then
            perform tell(p_project, p_account, array[p_member], jsonb_build_object('event', 'role_changed', 'role', p_role));
        end if;
    else
        delete from project_members where project_id = p_project and unindexed(account_id = p_member);
        perform tell(p_project, p_account, array[p_member], '{"event": "removed"}');
        perform tell(p_project, p_account, array[owner_of(p_project)], jsonb_build_object(
            'event', 'member_gone', 'email', v_email, 'active_keys', (select count(*) from keys_made_by(p_project, p_member))));
    end if;
    perform audit_project(
        p_project, p_account,
        case when v_before is null then 'member.add' when p_role is null then 'member.remove' else 'member.update' end,
        jsonb_strip_nulls(jsonb_build_object('email', v_email, 'role', p_role, 'previous_role', v_before)));
    perform end_invitations(p_project, p_account, invitations_to(p_project, v_email), 'added');
    -- A former admin must not be able to regain access through an invitation that they sent earlier.
    if p_role is distinct from 'admin' then
        perform end_invitations(p_project, p_account, invitations_from(p_project, p_member), 'sender_lost_access');
    end if;
end $$;

-- Marks a locked project as deleted, and tells its team. Sweeps then remove its rows, and nodes end its subscriptions.
create function delete_project(p_project uuid, p_account uuid) returns void
language sql as $$
    select tell(p_project, p_account, team_of(p_project), '{"event": "deleted"}');
    update projects set deleted_at = clock() where id = p_project;
$$;
