-- Reading, saving and clearing the progress of a run.

create type progress_request as (resource text, run_id text);

create function progress(call call, request progress_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer_for_a_unit(caller, progress_json(caller, request.resource, request.run_id));
end $$;

-- Stable, so that all of it comes from one snapshot.
create function progress_json(caller standing, p_name text, p_run_id text) returns json
language plpgsql stable as $$
declare
    v_progress progress := find_progress(caller.project_id, p_name, p_run_id);
begin
    return json_build_object(
        'resource', p_name, 'run_id', p_run_id, 'attempts', coalesce(v_progress.attempts, 0),
        'exhausted', is_exhausted(v_progress, v_progress.max_attempts, caller.now),
        'checkpoint', checkpoint_json(v_progress), 'completion', completion_json(v_progress));
end $$;

create type save_checkpoint_request as (
    lease_id uuid, data text, sequence bigint, request_id text, process_session_id uuid
);

-- With no `data`, it drops the checkpoint. The JSON value null arrives as text, and is saved.
create function save_checkpoint(call call, request save_checkpoint_request) returns reply
language plpgsql as $$
declare
    opened record := open_lease(call, request.lease_id);
    v_receipt receipts := find_receipt(call, request.request_id);
    v_replayed boolean := v_receipt.request_id is not null;
    caller standing := opened.caller;
    lease leases := opened.lease;
    v_reason text := end_reason_at(lease, caller.now);
    v_status text := case when request.data is null then 'CLEARED' else 'SAVED' end;
    v_done text := case when request.data is null then 'dropped' else 'saved' end;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    elsif is_another_request(v_receipt, call) then
        return refuse_reused_request(caller);
    elsif not is_whole_exclusive(lease.mode, lease.paths) then
        return refuse(caller, 'INVALID_REQUEST',
                      'only an exclusive lease on the whole resource can save or drop a checkpoint', 'lease_id');
    end if;

    if not v_replayed then
        caller := charge(caller, 1, true);
        if caller.units_charged is null then
            return refuse_over_quota(caller);
        elsif v_reason is not null then
            perform note_stale_attempt(opened.res, caller, request.lease_id, 'checkpoint', request.request_id);
            return refuse_with(caller, json_build_object(
                'status', 'STALE', 'resource', lease.resource, 'reason', v_reason,
                'message', format('the lease has ended, so the checkpoint was not %s; stop the work', v_done)));
        elsif request.sequence < lease.checkpoint_sequence then
            return refuse(caller, 'STALE', format('this lease has reached sequence %s, so the checkpoint was not %s',
                                             lease.checkpoint_sequence, v_done), 'sequence');
        end if;
        if request.data is null then
            perform delete_checkpoint(lease);
        else
            perform store_checkpoint(lease, request.data::json, caller.now);
        end if;
        update leases
        set checkpoint_sequence = coalesce(request.sequence, checkpoint_sequence),
            checkpointed_at = case when request.data is not null then caller.now end,
            process_session_id = coalesce(process_session_id, request.process_session_id)
        where project_id = call.project_id and id = request.lease_id;
        perform write_receipt(call, request.request_id, caller.now, request.lease_id);
    end if;
    return answer(caller, json_build_object(
        'status', v_status, 'lease_id', lease.id, 'resource', lease.resource,
        'fencing_token', lease.token::text, 'replayed', v_replayed));
end $$;

create type drop_checkpoint_request as (lease_id uuid, sequence bigint, request_id text, process_session_id uuid);

create function drop_checkpoint(call call, request drop_checkpoint_request) returns reply
language sql as $$
    select save_checkpoint(call, (request.lease_id, null, request.sequence, request.request_id, request.process_session_id))
$$;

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
