-- Checkpoints, completions and attempts. Each run of a resource has its own.

-- A row of nulls if there is none.
create function find_progress(p_project uuid, p_resource text, p_run_id text) returns progress
language plpgsql stable as $$
declare
    v_found progress;
begin
    select * into v_found from progress
    where project_id = p_project and resource = p_resource and run_id = coalesce(p_run_id, '');
    return v_found;
end $$;

-- `used_at` changes at most once a day, since each change writes to an index.
create function next_used_at(p_used_at timestamptz, p_now timestamptz) returns timestamptz
language sql stable as $$ select case when p_now - p_used_at >= interval '24 hours' then p_now else p_used_at end $$;

-- Keeps progress from being swept. Call it when a holder resumes from the progress, or a caller is
-- refused because of it.
create function note_use(p_used progress, p_now timestamptz) returns void
language plpgsql as $$
begin
    if next_used_at(p_used.used_at, p_now) <> p_used.used_at then
        update progress set used_at = p_now
        where project_id = p_used.project_id and resource = p_used.resource and run_id = p_used.run_id;
    end if;
end $$;

create function store_checkpoint(lease leases, p_data json, p_now timestamptz) returns void
language plpgsql as $$
begin
    insert into progress (project_id, resource, run_id, used_at, checkpoint_token, data, saved_at)
    values (lease.project_id, lease.resource, coalesce(lease.run_id, ''), p_now, lease.token, p_data, p_now)
    on conflict (project_id, resource, run_id) do update
    set used_at = next_used_at(progress.used_at, p_now), checkpoint_token = lease.token, data = p_data, saved_at = p_now;
end $$;

create function delete_checkpoint(lease leases) returns void
language plpgsql as $$
begin
    delete from progress
    where project_id = lease.project_id and resource = lease.resource and run_id = coalesce(lease.run_id, '')
      and completed_token is null and attempts = 0 and supersede is null;
    update progress set checkpoint_token = null, data = null, saved_at = null
    where project_id = lease.project_id and resource = lease.resource and run_id = coalesce(lease.run_id, '')
      and checkpoint_token is not null;
end $$;

-- A shared lease, or one on some paths, covers only a part of the name's work. It cannot complete the whole.
create function can_complete(lease leases) returns boolean
language sql immutable as $$ select lease.mode = 'semaphore' or is_whole_exclusive(lease.mode, lease.paths) $$;

-- For the reply to a release. Null unless the outcome was `completed`.
create function is_completion_recorded(lease leases) returns boolean
language sql immutable as $$ select case when lease.outcome = 'completed' then can_complete(lease) end $$;

-- Stores the outcome of a lease that has just been released. Returns is_completion_recorded().
create function record_outcome(p_project uuid, request release_request) returns boolean
language plpgsql as $$
declare
    lease leases;
begin
    update leases set outcome = request.outcome, result = request.result::json, failure = request.failure::json
    where project_id = p_project and id = request.lease_id returning * into strict lease;
    if lease.outcome = 'failed' then
        perform record_failure(lease), record_incident(lease);
    end if;
    if is_completion_recorded(lease) is not true then
        return is_completion_recorded(lease);
    end if;
    update resources set last_completed_at = greatest(last_completed_at, lease.ended_at)
    where project_id = p_project and name = lease.resource;
    perform delete_checkpoint(lease);
    -- Only a run's first completion is kept.
    insert into progress (project_id, resource, run_id, used_at, completed_token, agent_id, result, completed_at)
    values (p_project, lease.resource, coalesce(lease.run_id, ''), lease.ended_at,
            lease.token, lease.agent_id, lease.result, lease.ended_at)
    on conflict (project_id, resource, run_id) do update
    set used_at = next_used_at(progress.used_at, lease.ended_at),
        completed_token = lease.token, agent_id = lease.agent_id, result = lease.result, completed_at = lease.ended_at
    where progress.completed_token is null;
    if not found then
        perform note_use(find_progress(p_project, lease.resource, lease.run_id), lease.ended_at);
    end if;
    update expectations set due_at = greatest(due_at, lease.ended_at + seconds(every_seconds))
    where project_id = p_project and resource = lease.resource;
    return true;
end $$;

-- Null if there is no checkpoint.
create function checkpoint_json(p_saved progress) returns json
language sql stable as $$
    select case when p_saved.checkpoint_token is not null then json_build_object(
        'data', p_saved.data, 'fencing_token', p_saved.checkpoint_token::text, 'saved_at', p_saved.saved_at) end
$$;

create function completion_json(p_done progress) returns json
language sql stable as $$
    select case when p_done.completed_token is not null then json_build_object(
        'outcome', 'completed', 'result', p_done.result, 'agent_id', p_done.agent_id, 'run_id', nullif(p_done.run_id, ''),
        'fencing_token', p_done.completed_token::text, 'completed_at', p_done.completed_at) end
$$;

create function refuse_completed(caller standing, p_done progress) returns reply
language plpgsql as $$
begin
    perform note_use(p_done, caller.now);
    return refuse_with(caller, json_build_object(
        'status', 'COMPLETED', 'resource', p_done.resource, 'receipt', completion_json(p_done),
        'message', 'this work has been completed; there is nothing to do'));
end $$;

-- Counts a grant with unless_completed as an attempt at its run. Returns the attempt's number.
create function count_attempt(request acquire_request, caller standing, p_token bigint) returns integer
language plpgsql as $$
declare
    v_attempt integer;
begin
    insert into progress (project_id, resource, run_id, used_at, attempts, attempt_token, max_attempts)
    values (caller.project_id, request.resource, coalesce(request.run_id, ''), caller.now, 1, p_token, request.max_attempts)
    on conflict (project_id, resource, run_id) do update
    set used_at = next_used_at(progress.used_at, caller.now), attempts = least(progress.attempts, 2147483646) + 1,
        attempt_token = p_token, max_attempts = request.max_attempts
    returning attempts into v_attempt;
    return v_attempt;
end $$;

-- Whether `p_max_attempts` attempts have been made, and the last has ended with no completion. While the last attempt
-- is live, its lease keeps out any caller with max_attempts, since such a caller always asks for the whole name.
create function is_exhausted(p_tried progress, p_max_attempts integer, p_now timestamptz) returns boolean
language plpgsql stable as $$
begin
    if (p_tried.attempts >= p_max_attempts and p_tried.completed_token is null) is not true then
        return false;
    end if;
    return coalesce((select end_reason_at(lease, p_now) is not null from leases lease
                     where project_id = p_tried.project_id and resource = p_tried.resource and token = p_tried.attempt_token), true);
end $$;

-- Call it when a caller is told that a run is exhausted. The run then shows as failed.
create function record_exhaustion(res resources, caller standing, p_tried progress, p_max_attempts integer) returns void
language plpgsql as $$
declare
    lease leases;
begin
    perform settle(res, caller), note_use(p_tried, caller.now);
    update progress set max_attempts = p_max_attempts
    where project_id = res.project_id and resource = res.name and run_id = p_tried.run_id
      and max_attempts is distinct from p_max_attempts;
    -- The run has failed, even if its last lease was revoked or released with no outcome.
    lease := lease_with_token(caller, res.name, p_tried.attempt_token);
    if lease.id is not null then
        perform record_failure(lease);
    end if;
end $$;

create function refuse_exhausted(res resources, caller standing, p_tried progress, p_max_attempts integer) returns reply
language plpgsql as $$
begin
    perform record_exhaustion(res, caller, p_tried, p_max_attempts);
    return refuse_with(caller, json_build_object(
        'status', 'EXHAUSTED', 'resource', res.name, 'attempts', p_tried.attempts,
        'message', 'this work has used all its attempts and is not completed; '
                   'to try it again, clear its progress or raise max_attempts'));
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
    return exists (select from expectations where project_id = caller.project_id and resource = p_name
                     and unindexed(due_at <= caller.now));
end $$;

-- Why an overdue job has no recent completion, as far as its leases tell.
create function overdue_cause(res resources, p_now timestamptz) returns text
language plpgsql stable as $$
declare
    v_last json := last_lease_json(res, p_now);
    v_tried progress := find_progress(res.project_id, res.name, v_last ->> 'run_id');
begin
    return case
        when is_frozen(res) then 'frozen'
        when is_exhausted(v_tried, v_tried.max_attempts, p_now) then 'failed'
        when v_last ->> 'reason' = 'released' and v_last ->> 'outcome' is null then 'no_completion'
        when not (select is_completion_recorded(lease) from leases lease
                  where project_id = res.project_id and resource = res.name and token = (v_last ->> 'fencing_token')::bigint)
            then 'no_completion'
        when (read_version(res.project_id, res.name, p_now)).active > 0 then 'running'
        when v_last ->> 'outcome' = 'failed' then 'failed'
        when v_last ->> 'reason' <> 'released' then 'lost'
        when v_last ->> 'run_id' is null and (find_progress(res.project_id, res.name, null)).completed_token is not null
            then 'already_completed'
        else 'not_started' end;
end $$;
