-- Accounts in order of address, starting at `p_from`. The operator's account has no address, and is left out.
create function list_accounts(p_from text, p_limit integer) returns json
language sql as $$
    select coalesce(json_agg(account), '[]') from (
        select account.id as account_id, email, account.created_at, suspension_reason, owned.*
        from (select * from accounts where email >= p_from order by email limit p_limit) account, lateral (
            select count(*) as projects, coalesce(sum((sum_usage(id, clock())).units), 0) as units_used,
                   coalesce(array_agg(name order by name collate "C") filter (where is_subscribed(id)), '{}') as subscribed_projects
            from owned_projects(account.id)) owned) account
$$;
