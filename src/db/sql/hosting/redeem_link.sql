-- Uses up a link. It makes the project that the link names, if any, and a session if `p_session_hash` is given. Returns
-- null if the link is not valid. If there is no session to make and the project is refused, the link stays valid.
create function redeem_link(
    p_secret_hash bytea, p_session_hash bytea, p_session_seconds integer,
    p_project uuid, p_key uuid, p_key_hash text, p_free_projects integer
) returns json
language plpgsql as $$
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
        insert into sessions (secret_hash, account_id, expires_at)
        values (p_session_hash, account.id, clock() + seconds(p_session_seconds));
    end if;
    if p_session_hash is not null or not v_made.refused then
        delete from outbox where id = link.mail_id;
        delete from links where mail_id = link.mail_id;
    end if;
    return json_build_object('account', json_build_object('id', account.id, 'email', account.email),
                             'refusal', case when v_made.refused then v_made.body end);
end $$;
