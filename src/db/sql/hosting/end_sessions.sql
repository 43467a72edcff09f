-- Ends one session. With `p_account`, it also ends all of that account's sessions and sign-in links.
create function end_sessions(p_secret_hash bytea, p_account uuid) returns void
language plpgsql as $$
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
