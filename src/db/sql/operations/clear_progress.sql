create type clear_progress_request as (resource text, run_id text, shown text);

create function clear_progress(call call, request clear_progress_request) returns reply
language plpgsql as $$
declare
    res resources := lock_resource(call.project_id, request.resource);
    caller standing := read_standing(call);
    v_cleared progress;
begin
    perform discard_if_unused(res);
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif has_changed(request.shown, run_facts(caller, res.name, request.run_id)) then
        return refuse_changed(caller);
    end if;
    delete from progress where project_id = call.project_id and resource = res.name and run_id = coalesce(request.run_id, '')
    returning * into v_cleared;
    -- The checkpoint is gone, so a takeover from the lease that saved it will repeat all of that lease's work.
    update leases set checkpointed_at = null
    where project_id = call.project_id and resource = res.name and token = v_cleared.checkpoint_token and taken_over_at is null;
    perform dismiss_runs(call, res, caller, coalesce(request.run_id, ''), coalesce(request.run_id, ''));
    if v_cleared.run_id is not null then
        perform audit(call.project_id, actor_of(call), 'progress.clear', res.name, jsonb_build_object(
            'run_id', request.run_id, 'checkpoint', v_cleared.checkpoint_token is not null,
            'completion', v_cleared.completed_token is not null)
            || jsonb_strip_nulls(jsonb_build_object('attempts', nullif(v_cleared.attempts, 0), 'supersede', v_cleared.supersede)));
    end if;
    return answer(caller, json_build_object('status', 'CLEARED', 'resource', request.resource));
end $$;

create type dismiss_failures_request as (resource text, shown text);

-- Only the console calls it.
create function dismiss_failures(call call, request dismiss_failures_request) returns reply
language plpgsql as $$
declare
    res resources := lock_known_resource(call.project_id, request.resource);
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif has_changed(request.shown, failure_facts(caller, request.resource)) then
        return refuse_changed(caller);
    end if;
    perform dismiss_runs(call, res, caller, '', prefix_end(''));
    return answer(caller, json_build_object('status', 'CLEARED', 'resource', request.resource));
end $$;
