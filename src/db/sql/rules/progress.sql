-- Checkpoints and completions. Each run has its own. Those of the run with no id are in
-- `checkpoints` and `completions`, and the others in `runs`.

-- This and the next give a row of nulls if there is none.
create function find_checkpoint(p_project uuid, p_resource text, p_run_id text) returns checkpoints
language plpgsql stable as $$
declare
    v_saved checkpoints;
begin
    if p_run_id is null then
        select * into v_saved from checkpoints where project_id = p_project and resource = p_resource;
    else
        select checkpoint_token, data, saved_at into v_saved.token, v_saved.data, v_saved.saved_at
        from runs where project_id = p_project and resource = p_resource and run_id = p_run_id;
    end if;
    return v_saved;
end $$;

create function find_completion(p_project uuid, p_resource text, p_run_id text) returns completions
language plpgsql stable as $$
declare
    v_done completions;
begin
    if p_run_id is null then
        select * into v_done from completions where project_id = p_project and resource = p_resource;
    else
        select completed_token, agent_id, result, completed_at
        into v_done.token, v_done.agent_id, v_done.result, v_done.completed_at
        from runs where project_id = p_project and resource = p_resource and run_id = p_run_id;
    end if;
    return v_done;
end $$;

create function store_checkpoint(lease leases, p_data json, p_now timestamptz) returns void
language plpgsql as $$
begin
    if lease.run_id is null then
        insert into checkpoints (project_id, resource, token, data, saved_at, has_no_run)
        values (lease.project_id, lease.resource, lease.token, p_data, p_now, true)
        on conflict (project_id, resource)
        do update set token = excluded.token, data = excluded.data, saved_at = excluded.saved_at;
    else
        insert into runs (project_id, resource, run_id, last_token, kept_from, checkpoint_token, data, saved_at)
        values (lease.project_id, lease.resource, lease.run_id, lease.token, p_now, lease.token, p_data, p_now)
        on conflict (project_id, resource, run_id)
        do update set checkpoint_token = lease.token, data = p_data, saved_at = p_now;
    end if;
end $$;

create function delete_checkpoint(lease leases) returns void
language plpgsql as $$
begin
    if lease.run_id is null then
        delete from checkpoints where project_id = lease.project_id and resource = lease.resource;
    else
        update runs set checkpoint_token = null, data = null, saved_at = null
        where project_id = lease.project_id and resource = lease.resource and run_id = lease.run_id;
    end if;
end $$;

-- For a lease that has just been released with an outcome.
create function record_outcome(p_project uuid, p_lease uuid) returns void
language plpgsql as $$
declare
    lease leases;
begin
    select * into strict lease from leases where project_id = p_project and id = p_lease;
    update resources
    set last_completed_at = greatest(last_completed_at, case when lease.outcome = 'completed' then lease.ended_at end),
        last_failed_token = greatest(last_failed_token, case when lease.outcome = 'failed' then lease.token end)
    where project_id = p_project and name = lease.resource;
    if lease.outcome <> 'completed' then
        return;
    end if;
    -- A run's first completion stands.
    if lease.run_id is null then
        insert into completions (project_id, resource, token, agent_id, result, completed_at, has_no_run)
        values (p_project, lease.resource, lease.token, lease.agent_id, lease.result, lease.ended_at, true)
        on conflict do nothing;
    else
        insert into runs (project_id, resource, run_id, last_token, kept_from, completed_token, agent_id, result, completed_at)
        values (p_project, lease.resource, lease.run_id, lease.token, lease.ended_at,
                lease.token, lease.agent_id, lease.result, lease.ended_at)
        on conflict (project_id, resource, run_id) do update
        set completed_token = lease.token, agent_id = lease.agent_id, result = lease.result, completed_at = lease.ended_at
        where runs.completed_at is null;
    end if;
    perform delete_checkpoint(lease);
    update expectations set due_at = greatest(due_at, lease.ended_at + seconds(every_seconds))
    where project_id = p_project and resource = lease.resource;
end $$;

-- The refusal for work that has been done; null if it has not.
create function completed_json(res resources, p_run_id text) returns json
language plpgsql stable as $$
declare
    v_done completions := find_completion(res.project_id, res.name, p_run_id);
begin
    return case when v_done.token is not null then json_build_object(
        'status', 'COMPLETED', 'resource', res.name,
        'message', 'this work has been completed; there is nothing to do',
        'receipt', json_build_object('outcome', 'completed', 'result', v_done.result, 'agent_id', v_done.agent_id,
                                     'fencing_token', v_done.token::text, 'completed_at', v_done.completed_at,
                                     'run_id', p_run_id)) end;
end $$;

-- Of the leases that have ended, the one that was granted last. Null if there is none.
create function last_lease_json(res resources, p_now timestamptz) returns json
language plpgsql stable as $$
begin
    return (select json_build_object(
                'agent_id', agent_id, 'run_id', run_id, 'fencing_token', token::text, 'reason', end_reason_at(lease, p_now),
                'outcome', outcome, 'ended_at', coalesce(ended_at, expires_at))
            from leases lease
            where project_id = res.project_id and resource = res.name and token <= res.last_token
              and end_reason_at(lease, p_now) is not null
            order by token desc limit 1);
end $$;

create function is_overdue(caller standing, p_name text) returns boolean
language plpgsql stable as $$
begin
    return exists (select from expectations where project_id = caller.project_id and resource = p_name and due_at <= caller.now);
end $$;
