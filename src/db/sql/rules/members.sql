-- Changes to a team lock accounts first, then the project, and write to the audit trail last.

create function is_operator(p_account uuid) returns boolean
language sql stable as $$ select exists (select from accounts where id = p_account and unindexed(email is null)) $$;

-- `owner`, a member's role, or null for a stranger. The operator counts as every project's owner.
create function project_access(p_project uuid, p_account uuid) returns text
language sql stable as $$
    select case when owner_of(p_project) = p_account or is_operator(p_account) then 'owner'
                else (select role from project_members where project_id = p_project and unindexed(account_id = p_account)) end
$$;

-- Locks a project, and refuses unless the account has that access by then. Null is the command line.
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

-- With their mail, if that has not gone yet.
create function delete_invitations(p_ids uuid[]) returns void
language sql as $$
    delete from outbox where id = any (p_ids);
    delete from invitations where id = any (p_ids);
$$;

-- Adds a member to a locked project, changes its role, or with no role removes it.
create function write_membership(p_project uuid, p_account uuid, p_member uuid, p_role text) returns void
language plpgsql as $$
declare
    v_email text := email_of(p_member);
    v_before text := (select role from project_members where project_id = p_project and unindexed(account_id = p_member));
    v_withdrawn uuid[];
begin
    if v_before is not distinct from p_role then
        return;
    elsif p_role is null then
        delete from project_members where project_id = p_project and unindexed(account_id = p_member);
    elsif v_before is null then
        insert into project_members values (p_project, p_member, p_role, clock());
    else
        update project_members set role = p_role where project_id = p_project and unindexed(account_id = p_member);
    end if;
    -- Someone who is no admin must not come back by an invitation that they sent as one.
    v_withdrawn := array(select id from invitations where project_id = p_project
                           and (email = v_email or (invited_by = p_member and p_role is distinct from 'admin')));
    perform delete_invitations(v_withdrawn);
    perform audit_project(
        p_project, p_account,
        case when v_before is null then 'member.add' when p_role is null then 'member.remove' else 'member.update' end,
        jsonb_strip_nulls(jsonb_build_object('email', v_email, 'role', p_role, 'previous_role', v_before)));
end $$;

-- Gives a locked project to an account.
create function write_owner(p_project uuid, p_account uuid, p_owner uuid) returns void
language plpgsql as $$
declare
    v_before uuid := owner_of(p_project);
begin
    if v_before = p_owner then
        return;
    end if;
    insert into project_owners (project_id, account_id) values (p_project, p_owner)
    on conflict (project_id) do update set account_id = excluded.account_id;
    delete from project_members where project_id = p_project and unindexed(account_id = p_owner);
    perform delete_invitations(array(
        select id from invitations where project_id = p_project and (email = email_of(p_owner) or invited_by = v_before)));
    perform audit_project(p_project, p_account, 'owner.change',
                          jsonb_build_object('email', email_of(p_owner), 'previous_email', email_of(v_before)));
end $$;
