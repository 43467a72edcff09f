-- Shuts an account out of the console, and suspends the projects that it owns. A null reason undoes that, but a project
-- that was suspended separately stays suspended.
create function suspend_account(p_account uuid, p_reason text) returns void
language plpgsql as $$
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
