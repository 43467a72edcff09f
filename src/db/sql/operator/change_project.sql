-- A null argument leaves that setting as it is. If `p_account` is given, it must be the owner.
create function change_project(
    p_project uuid, p_plan text, p_suspended boolean, p_delete boolean, p_account uuid default null, p_shown text default null,
    p_reason text default null -- for a suspension
) returns reply
language plpgsql as $$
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
