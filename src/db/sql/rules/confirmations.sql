-- The facts that each confirmation page of the console shows. The page shows nothing else, and its form carries the
-- digest of the facts. The confirmed change computes them again under its locks, and is refused if they differ. So the
-- facts must leave out whatever changes by itself, such as the expiry of a live lease.

create function digest_of(p_facts json) returns text
language sql stable as $$ select encode(sha256(convert_to(coalesce(p_facts::text, ''), 'UTF8')), 'hex') $$;

-- `p_shown` is the digest from the form, or null for the API and the command line. Postgres inlines this function, so
-- the facts are not computed when it is null.
create function has_changed(p_shown text, p_facts json) returns boolean
language sql stable as $$ select case when p_shown is null then false else p_shown <> digest_of(p_facts) end $$;

create function refuse_changed(caller standing) returns reply
language sql as $$
    select refuse(caller, 'STALE', 'this has changed since the page was shown, so nothing was done; here is how it stands now')
$$;

-- Null if the project has no such lease.
create function lease_facts(caller standing, p_lease uuid) returns json
language plpgsql stable as $$
declare
    lease leases;
    res resources;
begin
    select * into lease from leases where project_id = caller.project_id and id = p_lease;
    if not found then
        return null;
    end if;
    select * into res from resources where project_id = caller.project_id and name = lease.resource;
    return json_build_object(
        'resource', lease.resource, 'agent_id', lease.agent_id, 'fencing_token', lease.token::text,
        'mode', lease.mode, 'paths', lease.paths, 'reason', end_reason_at(lease, caller.now),
        'has_lock_delay', coalesce(res.lock_delay_seconds > 0, false),
        'blocks_until', case when end_reason_at(lease, caller.now) is not null and lease.holds_slot
                              and slot_frees_at(lease, res, caller) > caller.now then slot_due_at(lease, res) end);
end $$;

-- What a run has saved, who is at work on it, and who failed at it.
create function run_facts(caller standing, p_name text, p_run_id text) returns json
language plpgsql stable as $$
declare
    v_progress progress := find_progress(caller.project_id, p_name, p_run_id);
    v_failed leases := find_failure(caller, p_name, p_run_id);
begin
    return json_build_object(
        'resource', p_name, 'run_id', p_run_id,
        'attempts', coalesce(v_progress.attempts, 0), 'exhausted', is_exhausted(v_progress, v_progress.max_attempts, caller.now),
        'checkpoint', checkpoint_json(v_progress), 'completion', completion_json(v_progress), 'supersede', v_progress.supersede,
        'holder', (select json_build_object('agent_id', agent_id, 'granted_at', granted_at) from leases lease
                   where project_id = caller.project_id and resource = p_name and holds_slot
                     and can_complete(lease) and run_id is not distinct from p_run_id
                     and end_reason_at(lease, caller.now) is null order by slot limit 1),
        'failure', case when v_failed.id is not null then
            json_build_object('agent_id', v_failed.agent_id, 'granted_at', v_failed.granted_at) end);
end $$;

create function failure_facts(caller standing, p_name text) returns json
language sql stable as $$
    select json_build_object('resource', p_name, 'count', count(*), 'latest_token', max(token)::text,
                             'latest_runs', coalesce((array_agg(run_id order by token desc))[:10], '{}'))
    from open_failures(caller, p_name, null, null)
$$;

create function freeze_facts(caller standing, p_name text) returns json
language sql stable as $$
    select json_build_object('resource', p_name,
                             'frozen', (select frozen from resources where project_id = caller.project_id and name = p_name))
$$;

-- Null if there is no such waiter.
create function waiter_facts(caller standing, p_name text, p_waiter uuid) returns json
language sql stable as $$
    select json_build_object('resource', resource, 'waiter_id', waiter_id, 'agent_id', agent_id, 'run_id', run_id, 'metadata', metadata)
    from find_waiter(caller.project_id, p_name, p_waiter) where waiter_id is not null
$$;

-- The present policy, and which workers a new policy with this capacity and longest hold would stop. It judges the
-- workers by the last 20 leases.
create function policy_facts(caller standing, p_name text, p_capacity integer, p_max_hold_seconds integer) returns json
language plpgsql stable as $$
declare
    res resources;
    v_recent leases[] := array(
        select lease from leases lease where project_id = caller.project_id and resource = p_name and token > 0 -- for leases_history
        order by token desc limit 20);
    v_newest leases := v_recent[1];
    v_is_tighter boolean;
begin
    select * into res from resources where project_id = caller.project_id and name = p_name;
    v_is_tighter := p_max_hold_seconds < coalesce(res.max_hold_seconds, 2147483647);
    return json_build_object(
        'policy', policy_json(res, p_name),
        'longer_ttl_seconds', (select max(ttl_seconds) from unnest(v_recent) where v_is_tighter and ttl_seconds > p_max_hold_seconds),
        'cuts_holders_short', coalesce(v_is_tighter, false) and (
            (read_version(caller.project_id, p_name, caller.now)).active > 0
            or exists (select from unnest(v_recent)
                       where greatest(coalesce(ended_at, expires_at) - granted_at, seconds(ttl_seconds)) > seconds(p_max_hold_seconds))),
        'pin_refuses', case when p_capacity is null or p_capacity = res.pinned_capacity then null
                            when v_newest.mode = 'exclusive' and p_capacity > 1 then 'locks'
                            when v_newest.cover is not null then 'parts' end,
        'unpins_semaphore', p_capacity is null and res.pinned_capacity is not null and v_newest.mode is not distinct from 'semaphore');
end $$;

-- Null if the project has no such key.
create function key_facts(caller standing, p_key uuid) returns json
language sql stable as $$
    select (key_json(api_key, caller)::jsonb - 'last_used_at')::json from api_keys api_key
    where id = p_key and unindexed(project_id = caller.project_id)
$$;

-- What a member loses if it gets `p_role`, or is removed when that is null. Null if the account is not a member.
create function member_facts(p_project uuid, p_member uuid, p_role text) returns json
language sql as $$
    select json_build_object(
        'email', email_of(p_member), 'role', role,
        'invitations', array(
            select email from invitations
            where project_id = p_project and invited_by = p_member and unindexed(expires_at > clock()) and p_role is distinct from 'admin'
            order by email collate "C"),
        'keys', array(
            select json_build_object('key_id', id, 'name', name, 'role', api_key.role)
            from keys_made_by(p_project, p_member) api_key where p_role is distinct from 'admin' order by id))
    from project_members where project_id = p_project and unindexed(account_id = p_member)
$$;

-- Null if the account is no member.
create function handover_facts(p_project uuid, p_member uuid) returns json
language sql as $$
    select json_build_object(
        'project_name', (select name from projects where id = p_project),
        'owner', email_of(owner_of(p_project)), 'email', email_of(p_member), 'offered_to', email_of(offered_to(p_project)),
        'is_subscribed', is_subscribed(p_project), 'paid_until', paid_until(p_project))
    from project_members where project_id = p_project and unindexed(account_id = p_member)
$$;

-- What deleting a project destroys. It names up to `p_named` members.
create function project_facts(project projects, p_named integer) returns json
language sql as $$
    select json_build_object(
        'project_id', project.id, 'name', project.name, 'owner', email_of(owner_of(project.id)),
        'member_count', count(*), 'members', coalesce((array_agg(email order by email collate "C"))[:p_named], '{}'),
        'is_subscribed', is_subscribed(project.id))
    from (select email_of(account_id) as email from project_members where project_id = project.id) members
$$;

-- The first hundred projects that an account owns, and the number of projects that it is only a member of.
create function account_facts(p_account uuid) returns json
language sql as $$
    select json_build_object(
        'owned', array(select project_facts(project, 10) from owned_projects(p_account) project order by name collate "C", id limit 100),
        'owned_count', (select count(*) from owned_projects(p_account)),
        'joined_count', (select count(*) from projects where deleted_at is null
                           and id = any (array(select project_id from project_members where account_id = p_account))))
$$;
