-- A null argument leaves that part as it is. An account must be the owner.
create function change_project(
    p_project uuid, p_plan text, p_suspended boolean, p_delete boolean, p_account uuid default null, p_shown text default null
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
    update projects
    set plan = coalesce(p_plan, plan),
        suspended_at = case when p_suspended is null then suspended_at when p_suspended then clock() end
    where id = p_project;
    if p_plan <> v_before.plan then
        perform audit_project(p_project, p_account, 'plan.change', jsonb_build_object('plan', p_plan, 'previous_plan', v_before.plan));
    end if;
    if p_suspended <> (v_before.suspended_at is not null) then
        perform audit_project(p_project, p_account, case when p_suspended then 'project.suspend' else 'project.resume' end, '{}');
    end if;
    return v_reply;
end $$;
