-- The operator's commands for projects and accounts.

-- Makes a project with its first key, an admin key.
create function create_project(
    p_project uuid, p_name text, p_plan text, p_key uuid, p_secret_hash text, p_account uuid default null
) returns reply
language plpgsql @entry_point@ as $$
declare
    v_reply reply;
begin
    if not exists (select from plans where name = p_plan) then
        return refuse_plan(p_plan);
    end if;
    -- A new project has no forgotten holders, so a pause that has already begun does not apply to it.
    insert into projects (id, name, plan, created_at, ended_pause)
    select p_project, p_name, p_plan, clock(), pause_number from recovery;
    v_reply := add_key(read_standing(p_project, null), actor_json(p_project, null, p_account),
                       p_key, p_secret_hash, 'first key', 'admin', '', null);
    perform audit_project(p_project, p_account, 'project.create', jsonb_build_object('name', p_name, 'plan', p_plan));
    perform audit_project(p_project, p_account, 'key.create', key_detail(v_reply.body));
    return v_reply;
end $$;

create function refuse_plan(p_plan text) returns reply
language sql as $$
    select refuse(null, 'INVALID_REQUEST',
                  format('there is no plan %s; the plans are %s', to_json(p_plan), string_agg(name, ', ' order by name collate "C")),
                  'plan')
    from plans
$$;

-- A null argument leaves that setting as it is. If `p_account` is given, it must be the owner.
create function change_project(
    p_project uuid, p_plan text, p_suspended boolean, p_delete boolean, p_account uuid default null, p_shown text default null,
    p_reason text default null -- for a suspension
) returns reply
language plpgsql @entry_point@ as $$
declare
    v_reply reply := lock_project(p_project, p_account, 'owner');
    v_before projects;
begin
    if v_reply.refused then
        return v_reply;
    elsif p_plan is not null and not exists (select from plans where name = p_plan) then
        return refuse_plan(p_plan);
    end if;
    select * into v_before from projects where id = p_project;
    if has_changed(p_shown, project_facts(v_before, 100)) then
        return refuse_changed(null);
    elsif p_delete then
        perform delete_project(p_project, p_account);
        return v_reply;
    end if;
    update projects set plan = coalesce(p_plan, plan) where id = p_project;
    if p_plan <> v_before.plan then
        perform audit_project(p_project, p_account, 'plan.change', jsonb_build_object('plan', p_plan, 'previous_plan', v_before.plan));
    end if;
    if p_suspended is not null and set_suspension(v_before, p_suspended, p_reason, false) then
        perform tell(p_project, null, array[owner_of(p_project)], jsonb_build_object(
            'event', case when p_suspended then 'suspended' else 'resumed' end,
            'reason', p_reason, 'is_subscribed', is_subscribed(p_project)));
    end if;
    return v_reply;
end $$;

-- Suspends or resumes a locked project. Returns whether to tell the owner: the state has changed,
-- or a reason was given.
create function set_suspension(project projects, p_suspended boolean, p_reason text, p_with_owner boolean) returns boolean
language plpgsql as $$
begin
    update projects
    set suspended_at = case when p_suspended then coalesce(suspended_at, clock()) end,
        is_suspended_with_owner = p_suspended and p_with_owner
    where id = project.id;
    if p_suspended = (project.suspended_at is not null) and p_reason is null then
        return false;
    end if;
    perform audit_project(project.id, null, case when p_suspended then 'project.suspend' else 'project.resume' end,
                          jsonb_strip_nulls(jsonb_build_object('reason', p_reason)));
    return true;
end $$;

-- Projects in order of id, or only those with a given id or name.
create function list_projects(p_id_or_name text, p_after uuid, p_limit integer) returns json
language sql @entry_point@ as $$
    select coalesce(json_agg(project), '[]') from (
        select id as project_id, name, plan, created_at, suspended_at is not null as suspended, email_of(owner_of(id)) as owner,
               (sum_usage(id, clock())).units as units_used
        from projects
        where deleted_at is null and id > p_after
          and (p_id_or_name is null or name = p_id_or_name or id::text = lower(p_id_or_name collate "C"))
        order by id limit p_limit) project
$$;

-- Accounts in order of address, starting at `p_from`. The operator's account has no address, and is left out.
create function list_accounts(p_from text, p_limit integer) returns json
language sql @entry_point@ as $$
    select coalesce(json_agg(account), '[]') from (
        select account.id as account_id, email, account.created_at, suspension_reason, owned.*
        from (select * from accounts where email >= p_from order by email limit p_limit) account, lateral (
            select count(*) as projects, coalesce(sum((sum_usage(id, clock())).units), 0) as units_used,
                   coalesce(array_agg(name order by name collate "C") filter (where is_subscribed(id)), '{}') as subscribed_projects
            from owned_projects(account.id)) owned) account
$$;

-- Shuts an account out of the console, and suspends the projects that it owns. A null reason undoes that, but a project
-- that was suspended separately stays suspended.
create function suspend_account(p_account uuid, p_reason text) returns void
language plpgsql @entry_point@ as $$
declare
    v_suspends boolean := p_reason is not null;
    v_email text;
begin
    -- A hand-over and a new project take this lock too.
    update accounts set suspension_reason = p_reason where id = p_account and suspension_reason is distinct from p_reason
    returning email into v_email;
    if not found then
        return;
    end if;
    perform from projects where id = any (array(select projects_of(p_account))) order by id for no key update;
    perform set_suspension(project, v_suspends, p_reason, true) from owned_projects(p_account) project
    where is_suspended_with_owner or (v_suspends and suspended_at is null);
    if v_suspends then
        perform end_invitations(project_id, null, invitations_from(project_id, p_account), 'sender_lost_access')
        from projects_of(p_account) project_id;
    end if;
    insert into outbox (id, recipient, kind, details, due_at, expires_at)
    values (gen_random_uuid(), v_email, 'account',
            jsonb_build_object('reason', p_reason, 'is_subscribed', exists (select from owned_projects(p_account) where is_subscribed(id))),
            clock(), clock() + interval '7 days');
end $$;
