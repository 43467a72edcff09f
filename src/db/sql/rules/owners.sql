-- A project's owner offers it to a member, who accepts it. Locks are taken as for any change to a team.

-- The member who may accept the project now, if any.
create function offered_to(p_project uuid) returns uuid
language sql as $$ select account_id from project_members where project_id = p_project and offered_until > clock() $$;

-- Ends the offer of a locked project, if there is one, and tells the other side.
create function end_offer(p_project uuid, p_account uuid) returns void
language plpgsql as $$
declare
    v_member uuid := offered_to(p_project);
    v_is_declined boolean := coalesce(v_member = p_account, false);
begin
    update project_members set offered_until = null where project_id = p_project and offered_until is not null;
    if v_member is not null then
        perform tell(p_project, p_account, array[case when v_is_declined then owner_of(p_project) else v_member end],
                     jsonb_build_object('event', case when v_is_declined then 'offer_declined' else 'offer_withdrawn' end));
        perform audit_project(p_project, p_account, case when v_is_declined then 'owner.decline' else 'owner.withdraw' end,
                              jsonb_build_object('email', email_of(v_member)));
    end if;
end $$;

create function refuse_free_project(p_project uuid, p_member uuid, p_free_projects integer) returns reply
language sql as $$
    select case when (select plan from projects where id = p_project) = 'free' and count_free_projects(p_member) >= p_free_projects
                then refuse(null, 'FORBIDDEN', format(
                    'the new owner already has as many free projects as an account may (%s), and must upgrade or delete one first',
                    p_free_projects))
                else answer(null, 'null') end
$$;

-- Gives a locked project to an account. The previous owner gets `p_role`, which is `admin` or null, and its
-- subscription is not renewed.
create function write_owner(p_project uuid, p_account uuid, p_owner uuid, p_role text) returns void
language plpgsql as $$
declare
    v_before uuid := owner_of(p_project);
begin
    if v_before = p_owner then
        return;
    elsif offered_to(p_project) <> p_owner then
        perform end_offer(p_project, p_account);
    end if;
    perform tell(p_project, p_account, team_of(p_project) || p_owner, jsonb_build_object(
        'event', 'handed_over', 'owner', email_of(p_owner), 'is_subscribed', is_subscribed(p_project), 'paid_until', paid_until(p_project)));
    insert into project_owners (project_id, account_id) values (p_project, p_owner)
    on conflict (project_id) do update set account_id = excluded.account_id;
    delete from project_members where project_id = p_project and unindexed(account_id = p_owner);
    -- Raising `readings_begun` keeps a reading of Stripe that is already under way from postponing `due_at`.
    update stripe_customers set is_former = true, due_at = clock(), readings_begun = readings_begun + 1 where project_id = p_project;
    perform audit_project(p_project, p_account, 'owner.change',
                          jsonb_build_object('email', email_of(p_owner), 'previous_email', email_of(v_before)));
    perform end_invitations(p_project, p_account, invitations_to(p_project, email_of(p_owner)), 'added');
    if p_role is null then
        perform end_invitations(p_project, p_account, invitations_from(p_project, v_before), 'sender_lost_access');
    elsif v_before is not null then
        perform write_membership(p_project, p_account, v_before, p_role);
    end if;
end $$;
