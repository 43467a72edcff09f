-- One page of a job's runs. First come its leases, newest first, and then the runs of which only the progress is still kept.
-- A position is `t` and a token, or `r` and a run id.
create function list_runs(
    p_project uuid, p_name text, p_search text, p_pattern text, p_only_failed boolean, p_position text, p_limit integer
) returns json
language plpgsql @entry_point@ as $$
declare
    caller standing := read_standing(p_project, null);
    v_before_token bigint := case when p_position is null then 9007199254740992
                                  when p_position like 't%' then substr(p_position, 2)::bigint else 0 end;
    v_before_run text := case when p_position like 'r%' then substr(p_position, 2) end;
    v_oldest_token bigint := (select token from leases where project_id = p_project and resource = p_name and token > 0
                              order by token limit 1);
    v_rows refcursor;
    v_page page;
begin
    open v_rows for
        select case when not matches then null
                    when token is not null then attempt_json(caller, lease_with_token(caller, p_name, token))
                    else kept_run_json(caller, find_progress(p_project, p_name, run_id)) end,
               case when token is null or p_only_failed then 'r' || run_id else 't' || token end
        from (
            select *, row_number() over (rows unbounded preceding) as seen,
                   is_listed and matches_search(run_id, p_search, p_pattern) as matches
            from (
                select run_id, token, true as is_listed
                from open_failures(caller, p_name, v_before_run, case when p_search = '' then p_limit + 1 else 100100 end)
                where p_only_failed
                union all
                (select coalesce(run_id, ''), token, true from leases
                 where not p_only_failed and project_id = p_project and resource = p_name and token < v_before_token order by token desc)
                union all
                (select run_id, null, (greatest(checkpoint_token, completed_token, attempt_token) >= v_oldest_token) is not true
                        and (supersede is null or coalesce(checkpoint_token, completed_token, attempt_token) is not null)
                 from progress
                 where not p_only_failed and project_id = p_project and resource = p_name
                   and run_id < coalesce(v_before_run, prefix_end('')) order by run_id desc)) candidates) looked_at
        -- Every 100th row goes to take_page() even if it does not match. It stops after 1,000 rows,
        -- so a search ends after 100,000.
        where matches or seen % 100 = 0;
    v_page := take_page(v_rows, p_limit, table_bytes());
    return json_build_object('now', caller.now, 'runs', v_page.entries, 'next_cursor', cursor_at(v_page.cut_after));
end $$;

-- Where the run of this lease stands now.
create function run_state(caller standing, lease leases) returns text
language plpgsql stable as $$
declare
    v_progress progress := find_progress(caller.project_id, lease.resource, lease.run_id);
    v_failed leases := find_failure(caller, lease.resource, lease.run_id);
begin
    return case
        when exists (select from leases held where project_id = caller.project_id and resource = lease.resource and holds_slot
                       and run_id is not distinct from lease.run_id and end_reason_at(held, caller.now) is null) then 'running'
        when v_failed.outcome = 'failed' or is_exhausted(v_progress, v_progress.max_attempts, caller.now) then 'failed'
        when v_failed.id is not null then 'died'
        when v_progress.completed_token is not null then 'completed'
        when v_progress.checkpoint_token is not null or v_progress.attempts > 0 then 'unfinished'
        when is_completion_recorded(lease) then 'cleared'
        else 'unrecorded' end;
end $$;

-- One host's attempt at a run.
create function attempt_json(caller standing, lease leases) returns json
language plpgsql stable as $$
begin
    lease.paths := null; -- They can be large, and no list of runs shows them.
    return json_build_object('run_id', lease.run_id, 'state', run_state(caller, lease), 'lease', lease_json(lease, caller, false));
end $$;

-- A run whose leases have left the history.
create function kept_run_json(caller standing, p_progress progress) returns json
language plpgsql stable as $$
declare
    lease leases;
begin
    lease.resource := p_progress.resource;
    lease.run_id := nullif(p_progress.run_id, '');
    return json_build_object('run_id', lease.run_id, 'state', run_state(caller, lease),
                             'agent_id', p_progress.agent_id, 'saved_at', coalesce(p_progress.completed_at, p_progress.saved_at));
end $$;
