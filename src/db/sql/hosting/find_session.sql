create function find_session(p_secret_hash bytea) returns json
language sql as $$
    select json_build_object('id', account_id, 'email', email_of(account_id),
                             'suspension_reason', (select suspension_reason from accounts where id = account_id))
    from sessions where secret_hash = p_secret_hash and expires_at > clock()
$$;
