-- Counts one use and returns null. If the limit is reached, it returns the seconds until the count resets.
create function throttle(p_subject text, p_limit bigint, p_window interval) returns bigint
language plpgsql as $$
declare
    v_now timestamptz := clock();
    v_hash bytea := sha256(convert_to(p_subject, 'UTF8'));
begin
    -- A window that began while the clock was ahead would never end.
    delete from throttles where subject_hash = v_hash and unindexed(resets_at > v_now + p_window + interval '1 minute');
    insert into throttles as used (subject_hash, count, resets_at) values (v_hash, 1, v_now + p_window)
    on conflict (subject_hash) do update
    set count = case when used.resets_at <= v_now then 1 else used.count + 1 end,
        resets_at = case when used.resets_at <= v_now then excluded.resets_at else used.resets_at end
    where used.resets_at <= v_now or used.count < p_limit;
    if found then
        return null;
    end if;
    return (select ceil(extract(epoch from resets_at - v_now)) from throttles where subject_hash = v_hash);
end $$;

create function refuse_throttled(p_cause text, p_seconds bigint) returns reply
language sql as $$
    select refuse_with(null, json_build_object(
        'status', 'RATE_LIMITED', 'retry_after_seconds', p_seconds,
        'message', format('%s; try again in %s', p_cause, case
            when p_seconds > 172800 then ceil(p_seconds / 86400.0) || ' days'
            when p_seconds > 60 then ceil(p_seconds / 60.0) || ' minutes'
            else 'a minute' end)))
$$;

-- Addresses that differ only in a +tag reach one person.
create function mailbox(p_email text) returns text
language sql immutable as $$ select regexp_replace(p_email, '\+[^@]*@', '@') $$;

-- Locks an address's account, making it if need be. A null address is the operator.
create function lock_account(p_email text) returns accounts
language sql as $$
    insert into accounts (id, email, created_at) values (gen_random_uuid(), p_email, clock())
    on conflict (email) do update set email = excluded.email returning *
$$;

-- The projects that an account owns or is a member of, including deleted projects.
create function projects_of(p_account uuid) returns setof uuid
language sql stable as $$
    select project_id from project_owners where account_id = p_account
    union all
    select project_id from project_members where account_id = p_account
$$;

-- Leaves out deleted projects.
create function owned_projects(p_account uuid) returns setof projects
language sql stable as $$
    select * from projects
    where id = any (array(select project_id from project_owners where account_id = p_account)) and deleted_at is null
$$;

create function count_free_projects(p_account uuid) returns bigint
language sql stable as $$ select count(*) from owned_projects(p_account) where plan = 'free' $$;

-- Makes a project for a locked account. A project that the operator makes has no owner and no cap.
create function add_project(
    account accounts, p_project uuid, p_name text, p_key uuid, p_secret_hash text, p_free_projects integer
) returns reply
language plpgsql as $$
declare
    v_others bigint;
    v_wait bigint;
    v_reply reply;
begin
    if account.email is null then
        return create_project(p_project, p_name, 'unlimited', p_key, p_secret_hash);
    end if;
    if exists (select from accounts where mailbox(email) = mailbox(account.email) and suspension_reason is not null) then
        return refuse(null, 'FORBIDDEN', 'this address has a suspended account, so it can make no project; '
                                         'ask the operator of the service', 'project');
    elsif exists (select from owned_projects(account.id) where suspended_at is not null) then
        return refuse(null, 'FORBIDDEN', 'this account has a suspended project, so it can make no other; '
                                         'ask the operator of the service', 'project');
    end if;
    select count(*) into v_others from owned_projects(account.id) where plan <> 'free';
    if count_free_projects(account.id) >= p_free_projects then
        return refuse(null, 'FORBIDDEN', format(
            'this account has reached its limit of free projects (%s); upgrade or delete one first', p_free_projects),
            'project');
    end if;
    -- Otherwise deleting a project and making it again would refill its quota without end.
    v_wait := throttle('projects ' || mailbox(account.email), 4 * p_free_projects + v_others, interval '720 hours');
    if v_wait is not null then
        return refuse_throttled('this address has made too many projects lately', v_wait);
    end if;
    v_reply := create_project(p_project, p_name, 'free', p_key, p_secret_hash, account.id);
    if not v_reply.refused then
        insert into project_owners (project_id, account_id) values (p_project, account.id);
    end if;
    return v_reply;
end $$;

create function project_json(project projects, p_account uuid) returns json
language sql as $$
    select json_build_object(
        'project_id', project.id, 'name', project.name, 'plan', project.plan, 'suspended', project.suspended_at is not null,
        'owner', email_of(owner_of(project.id)),
        'access', project_access(project.id, p_account),
        'is_offered', offered_to(project.id) is not distinct from p_account,
        'units_used', (sum_usage(project.id, clock())).units,
        'units_limit', (select monthly_units from plans where name = project.plan),
        'customer', (select json_build_object('id', id, 'status', status, 'renews_at', renews_at, 'ends_at', ends_at)
                     from stripe_customers where project_id = project.id and not is_former),
        'prepaid_until', (select max(least(renews_at, ends_at)) from stripe_customers
                          where project_id = project.id and is_former and paid))
$$;

-- A project has at most one Stripe customer for its present owner, and may have more for its former owners.

create function is_subscribed(p_project uuid) returns boolean
language sql stable as $$ select exists (select from stripe_customers where project_id = p_project and status is not null) $$;

-- The end of the period that has been paid for, if any.
create function paid_until(p_project uuid) returns timestamptz
language sql stable as $$
    select max(least(renews_at, ends_at)) from stripe_customers
    where project_id = p_project and status in ('active', 'trialing')
$$;

-- Gives a number to a new reading of the customer from Stripe. If apply_reading() does not follow, the customer is due
-- again in half a minute.
create function begin_reading(p_customer text) returns json
language sql as $$
    update stripe_customers set readings_begun = readings_begun + 1, due_at = clock() + interval '30 seconds'
    where id = p_customer
    returning json_build_object('customer_id', id, 'number', readings_begun, 'closing', closing, 'is_former', is_former)
$$;
