create function find_session(p_secret_hash bytea) returns json
language sql as $$
    select json_build_object('id', a.id, 'email', a.email)
    from sessions s join accounts a on a.id = s.account_id
    where s.secret_hash = p_secret_hash and s.expires_at > clock()
$$;
