-- Time stands still, so that every run of the steps takes the same branches.
create or replace function clock() returns timestamptz language sql volatile as $$
    select '2030-01-15 00:00Z'::timestamptz + coalesce(nullif(current_setting('test.shift', true), '')::interval, '0')
$$;

create or replace function lies_ahead(p_time timestamptz, p_within interval default longest_kept()) returns boolean
language sql as $$ select p_time > clock_timestamp() $$;

-- The id of the thing with this name.
create function id(p_name text) returns uuid language sql immutable as $$ select md5(p_name)::uuid $$;

create function hash(p_name text) returns bytea language sql immutable as $$ select decode(md5(p_name), 'hex') $$;

-- Calls an operation with the project's key. `p_label` names the call: its request, its waiter and its lease.
create function op(p_operation text, p_fields jsonb default null, p_label text default null) returns json
language plpgsql as $$
declare
    v_fields jsonb := '{"mode": "exclusive", "capacity": 1, "ttl_seconds": 60, "unless_completed": false, "prefix": "",
                        "overdue": false, "immediate": false, "limit": 1}'
        || jsonb_build_object('request_id', p_label, 'lease_id', id(p_fields ->> 'lease')) || p_fields;
    call call := jsonb_populate_record(null::call, v_fields - 'key_id');
begin
    select p_operation, id('project'), id('key'), id('key'), hash(p_label), id('node')
    into call.operation, call.project_id, call.key_id, call.key_family, call.fingerprint, call.node_id;
    call.seat_id := case when call.wait_ms is not null then id(coalesce(p_fields ->> 'waiter', p_label)) end;
    call.new_lease_ids := case p_operation when 'acquire' then array[id(p_label)]
                                           when 'acquire_batch' then array[id(p_label || 1), id(p_label || 2)] end;
    return to_json(run_from_json(call, v_fields));
end $$;

create function waiter(p_name text, p_label text) returns uuid
language sql stable as $$ select waiter_id from tickets where claim = hash_claim(id('project'), p_name, p_label) $$;

-- Adds a project with its owner, for each name.
create function add_tenants(p_names text[]) returns void language sql as $$
    insert into projects (id, name, plan, created_at) select id(name), name, 'capped', '2030-01-01' from unnest(p_names) name;
    insert into accounts select id('owner of ' || name), name || '@example.com', '2030-01-01' from unnest(p_names) name;
    insert into project_owners select id(name), id('owner of ' || name) from unnest(p_names) name;
    insert into project_members select id(name), id('owner of project'), 'admin', '2030-01-01'
    from unnest(p_names[1:1]) name;
    insert into api_keys (project_id, id, name, role, prefix, secret_hash, created_at)
    select id(name), id(case when name = 'project' then 'key' else 'key of ' || name end), '', 'admin', '', '', '2030-01-01'
    from unnest(p_names) name;
    insert into project_members select id(name), id('owner of ' || p_names[1]), 'admin', '2030-01-01' from unnest(p_names[2:]) name;
    insert into invitations select id('invitation of ' || name), id(name), 'new@example.com', 'reader', id(name), hash(name), '2040-01-01'
    from unnest(p_names) name;
    insert into stripe_customers (id, project_id, due_at) select name, id(name), '2030-01-16' from unnest(p_names) name;
    insert into sessions select hash(name), id('owner of ' || name), '2040-01-01' from unnest(p_names) name;
    insert into links select hash(name), id(name), name || '@example.com', null, '2040-01-01' from unnest(p_names) name;
    insert into throttles select hash(name), 1, '2040-01-01' from unnest(p_names) name;
    insert into sent_forms select hash(name), hash(name), null, '2030-01-01', '2040-01-01' from unnest(p_names) name;
    insert into usage (project_id, period, stripe, units) select id(name), '2030-01-01', 0, 1 from unnest(p_names) name;
    insert into incident_counts select id(name), 1, 1 from unnest(p_names) name;
    insert into quota_warnings select id(name), '2029-12-01', 1, 80 from unnest(p_names) name;
    insert into project_ttls select id(name), null from unnest(p_names) name;
    insert into audit_counters select id(name), 9000 from unnest(p_names) name;
$$;

-- Adds a held name, with a row in every table that a name can have one in, for each project and number.
-- The order is random, so that a statement which reads many rows reads as many pages.
create function add_names(p_projects text[], p_numbers integer[]) returns void language plpgsql as $$
begin
    create temporary table added on commit drop as
    select id(project) as project_id, 'other/' || number as name, number, id(project || number) as id
    from unnest(p_projects, p_numbers) pairs (project, number) order by id;
    insert into resources (project_id, name, last_token, kept_from) select project_id, name, 1, '2040-01-01' from added;
    insert into leases (project_id, id, resource, token, slot, capacity, mode, ttl_seconds, granted_at, expires_at)
    select project_id, id, name, 1, 0, 1, 'exclusive', 60, '2030-01-01', '2040-01-01' from added;
    insert into receipts (project_id, request_id, fingerprint, lease_ids, is_grant, kept_from)
    select project_id, name, '', array[id], true, '2040-01-01' from added;
    insert into progress (project_id, resource, run_id, used_at) select project_id, name, '', '2040-01-01' from added;
    insert into failures select project_id, name, 'run', 1, '2040-01-01' from added;
    insert into incidents select project_id, name, 1, incident_position('2029-01-01', 1, id) from added;
    insert into usage_breakdown select project_id, '2040-01-01', id, 'acquire', 'GRANTED', '', 1 from added;
    insert into expectations select project_id, name, 60, '2030-01-01', '2030-01-02', true from added;
    insert into tickets (project_id, resource, place, seat_id, claim, node_id, unless_completed, mode, queued_at, present_until, kept_until)
    select project_id, name, 1, id, uuid_send(id), id('node'), false, 'exclusive', now(), 'infinity', 'infinity' from added;
    insert into remembered_ttls select project_id, name, 60, '2040-01-01' from added;
    insert into audit_entries select project_id, number, '2040-01-01', '{}', '', null, '{}' from added;
    insert into marks select id('node'), number, now() from added on conflict do nothing;
    drop table added;
end $$;

-- Gives the name `job` more history and more runs, and the name `crowd` more waiters. `pool` and `deploy` have policies.
create function add_history(p_from integer, p_to integer) returns void language sql as $$
    insert into resources (project_id, name, last_token, kept_from, queued_until)
    values (id('project'), 'job', 9000, '2040-01-01', null), (id('project'), 'crowd', 0, '2040-01-01', 'infinity')
    on conflict do nothing;
    insert into resources (project_id, name, pinned_capacity, kept_from) values (id('project'), 'pool', 1, '2040-01-01')
    on conflict do nothing;
    insert into resources (project_id, name, lock_delay_seconds, kept_from) values (id('project'), 'deploy', 0, '2040-01-01')
    on conflict do nothing;
    insert into leases (project_id, id, resource, token, slot, capacity, mode, ttl_seconds, granted_at, expires_at,
                        ended_at, end_reason, holds_slot)
    select id('project'), id('old' || number), 'job', 9001 - number, 0, 1, 'exclusive', 60, '2030-01-01', '2030-01-02',
           '2030-01-02', 'released', false
    from generate_series(p_from, p_to) number order by 2;
    insert into progress (project_id, resource, run_id, used_at)
    select id('project'), 'job', id('run' || number), '2040-01-01' from generate_series(p_from, p_to) number;
    insert into failures select id('project'), 'job', id('run' || number), 9001 - number, '2040-01-01' from generate_series(p_from, p_to) number;
    insert into tickets (project_id, resource, place, seat_id, claim, node_id, unless_completed, mode, queued_at, present_until, kept_until)
    select id('project'), 'crowd', number, id('waiter' || number), hash('waiter' || number), id('node'), false, 'exclusive',
           now(), 'infinity', 'infinity'
    from generate_series(p_from, p_to) number order by 4;
$$;

insert into plans values ('capped', 1000000, null, null, false);
insert into nodes values (id('node'), 'infinity');
