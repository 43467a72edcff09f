-- Stores a sign-in link that the operator passes on by hand. No mail is sent.
create function issue_link(p_secret_hash bytea, p_email text, p_lifetime_seconds integer) returns void
language sql as $$
    insert into links (secret_hash, mail_id, email, expires_at)
    values (p_secret_hash, gen_random_uuid(), p_email, clock() + seconds(p_lifetime_seconds))
$$;
