-- Signing up, signing in and out, and deleting an account.

-- Queues a sign-up link, or with no project name a sign-in link. The reply is the same whether or
-- not the address has an account.
create function request_link(
    p_email text, p_project_name text, p_client text, p_per_address integer, p_per_client integer, p_return_path text
) returns reply
language plpgsql @entry_point@ as $$
declare
    v_wait bigint := throttle('client ' || p_client, p_per_client, interval '1 hour');
begin
    if v_wait is not null then
        return refuse_throttled('too many links were asked for from your network', v_wait);
    end if;
    v_wait := throttle('address ' || mailbox(p_email), p_per_address, interval '1 hour');
    if v_wait is not null then
        return refuse_throttled('too many links were asked for this address', v_wait);
    elsif is_outbox_full() then
        return refuse(null, 'UNAVAILABLE', 'too much mail is waiting to be sent; try again later');
    end if;
    if p_project_name is not null or exists (select from accounts where email = p_email) then
        insert into outbox (id, recipient, kind, details, due_at, expires_at)
        values (gen_random_uuid(), p_email, case when p_project_name is null then 'sign_in' else 'sign_up' end,
                jsonb_build_object('project_name', p_project_name, 'return_path', p_return_path),
                clock(), clock() + interval '24 hours');
    end if;
    return answer(null, 'null');
end $$;

-- Stores a sign-in link that the operator passes on by hand. No mail is sent.
create function issue_link(p_secret_hash bytea, p_email text, p_lifetime_seconds integer) returns void
language sql @entry_point@ as $$
    insert into links (secret_hash, mail_id, email, expires_at)
    values (p_secret_hash, gen_random_uuid(), p_email, clock() + seconds(p_lifetime_seconds))
$$;

-- Looks at a link without using it up.
create function find_link(p_secret_hash bytea) returns json
language sql @entry_point@ as $$
    select json_build_object('email', email, 'project_name', project_name, 'return_path', return_path)
    from links where secret_hash = p_secret_hash and expires_at > clock()
$$;

-- Uses up a link. It makes the project that the link names, if any, and a session if `p_session_hash` is given. Returns
-- null if the link is not valid. If there is no session to make and the project is refused, the link stays valid.
create function redeem_link(
    p_secret_hash bytea, p_session_hash bytea, p_session_seconds integer,
    p_project uuid, p_key uuid, p_key_hash text, p_free_projects integer
) returns json
language plpgsql @entry_point@ as $$
declare
    link links;
    account accounts;
    v_made reply;
begin
    select * into link from links where secret_hash = p_secret_hash and expires_at > clock();
    if not found then
        return null;
    end if;
    -- The account's lock makes uses of its links take turns, so check again that this link is unused.
    account := lock_account(link.email);
    if not exists (select from links where secret_hash = p_secret_hash) then
        return null;
    end if;
    if link.project_name is not null then
        v_made := add_project(account, p_project, link.project_name, p_key, p_key_hash, p_free_projects);
    end if;
    if p_session_hash is not null then
        perform start_session(p_session_hash, account.id, p_session_seconds);
    end if;
    if p_session_hash is not null or not v_made.refused then
        delete from outbox where id = link.mail_id;
        delete from links where mail_id = link.mail_id;
    end if;
    return json_build_object('account', json_build_object('id', account.id, 'email', account.email),
                             'refusal', case when v_made.refused then v_made.body end);
end $$;

create function find_session(p_secret_hash bytea) returns json
language sql @entry_point@ as $$
    select json_build_object('id', account_id, 'email', email_of(account_id),
                             'suspension_reason', (select suspension_reason from accounts where id = account_id))
    from sessions where secret_hash = p_secret_hash and expires_at > clock()
$$;

-- Ends one session. With `p_account`, it also ends all of that account's sessions and sign-in links.
create function end_sessions(p_secret_hash bytea, p_account uuid) returns void
language plpgsql @entry_point@ as $$
declare
    account accounts;
begin
    delete from sessions where secret_hash = p_secret_hash;
    -- The lock waits for a link that is being used, so that its session is ended too.
    select * into account from accounts where id = p_account for update;
    if found then
        delete from outbox where recipient = account.email and kind in ('sign_up', 'sign_in');
        delete from links where email = account.email;
        delete from links where email is null and account.email is null;
        delete from sessions where account_id = p_account;
    end if;
end $$;

-- Deletes an account with the projects that it owns, and takes it out of the others. Nodes then end
-- the subscriptions. `p_shown` is null if the operator does it.
create function delete_account(p_account uuid, p_shown text) returns reply
language plpgsql @entry_point@ as $$
declare
    v_email text;
    v_is_suspended boolean;
    v_actor uuid := case when p_shown is not null then p_account end;
    v_project uuid;
begin
    -- A hand-over takes this lock too, so what the account owns cannot change from here on.
    select email, suspension_reason is not null into v_email, v_is_suspended from accounts where id = p_account for update;
    perform from projects where id = any (array(select projects_of(p_account))) order by id for no key update;
    if v_actor is not null and (v_is_suspended or exists (select from owned_projects(p_account) where suspended_at is not null)) then
        return refuse(null, 'FORBIDDEN', 'this account has a suspended project, so it cannot be deleted; '
                                         'ask the operator of the service');
    elsif has_changed(p_shown, account_facts(p_account)) then
        return refuse_changed(null);
    end if;
    perform delete_project(id, v_actor) from owned_projects(p_account);
    delete from links where email = v_email;
    for v_project in select projects_of(p_account) order by 1 loop
        perform write_membership(v_project, v_actor, p_account, null);
    end loop;
    delete from outbox where recipient = v_email;
    delete from accounts where id = p_account;
    return answer(null, 'null');
end $$;

create function start_session(p_secret_hash bytea, p_account uuid, p_seconds integer) returns void
language sql as $$
    insert into sessions (secret_hash, account_id, expires_at) values (p_secret_hash, p_account, clock() + seconds(p_seconds))
$$;
