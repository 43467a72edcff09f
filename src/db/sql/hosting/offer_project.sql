-- Offers the project to a member. This replaces any earlier offer.
create function offer_project(p_project uuid, p_account uuid, p_member uuid, p_free_projects integer, p_shown text) returns reply
language plpgsql as $$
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
