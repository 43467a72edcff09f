create function save_checkpoint(
    p_project uuid, p_key uuid, p_request_id text, p_fingerprint bytea, p_lease uuid,
    p_process_session_id uuid, p_data text, p_sequence bigint
) returns reply
language plpgsql as $$
declare
    v_receipt receipts := lock_request(p_project, p_request_id);
    v_replayed boolean := v_receipt.request_id is not null;
    opened record := open_lease(p_project, p_key, p_lease);
    s standing := opened.s;
    l leases := opened.l;
    v_reason text := end_reason_at(l, s.now);
begin
    if (opened.refusal).refused then
        return opened.refusal;
    elsif v_receipt.fingerprint <> p_fingerprint then
        return refuse_reused_request(s);
    elsif l.mode <> 'exclusive' then
        return refuse(s, 'INVALID_REQUEST', 'only an exclusive lease can save a checkpoint', 'lease_id');
    end if;

    if not v_replayed then
        if not charge(s, 1, true) then
            return refuse_over_quota(s);
        elsif v_reason is not null then
            perform note_stale_attempt(opened.r, s, p_lease, 'checkpoint');
            return refuse_with(s, json_build_object(
                'status', 'STALE', 'resource', l.resource, 'reason', v_reason,
                'message', 'the lease has ended, so the checkpoint was not saved; stop the work'));
        elsif p_sequence < l.checkpoint_sequence then
            return refuse(s, 'STALE', format('this lease has saved sequence %s, so an earlier one was not saved',
                                             l.checkpoint_sequence), 'sequence');
        end if;
        insert into checkpoints (project_id, resource, token, data, saved_at)
        values (p_project, l.resource, l.token, p_data::json, s.now)
        on conflict (project_id, resource)
        do update set token = excluded.token, data = excluded.data, saved_at = excluded.saved_at;
        update leases
        set checkpoint_sequence = coalesce(p_sequence, checkpoint_sequence), checkpointed_at = s.now,
            process_session_id = coalesce(process_session_id, p_process_session_id)
        where project_id = p_project and id = p_lease;
    end if;
    return answer_with_receipt(
        s, json_build_object('status', 'SAVED', 'fencing_token', l.token::text, 'replayed', v_replayed),
        case when not v_replayed then p_request_id end, p_fingerprint, array[p_lease]);
end $$;
