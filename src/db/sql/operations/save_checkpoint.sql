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
