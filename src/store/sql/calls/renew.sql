create function renew(
    p_project uuid, p_key uuid, p_request_id text, p_fingerprint bytea, p_lease uuid,
    p_process_session_id uuid, p_ttl_seconds integer
) returns reply
language plpgsql as $$
declare
    v_receipt receipts := lock_request(p_project, p_request_id);
    v_replayed boolean := v_receipt.request_id is not null;
    opened record := open_lease(p_project, p_key, p_lease);
    s standing := opened.s;
    r resources := opened.r;
    l leases := opened.l;
    v_ttl_seconds integer := coalesce(p_ttl_seconds, l.ttl_seconds);
    v_hold_limit timestamptz := l.granted_at + seconds(r.max_hold_seconds);
    v_reason text := end_reason_at(l, s.now);
begin
    if (opened.refusal).refused then
        return opened.refusal;
    end if;
    if v_replayed then
        if v_receipt.fingerprint <> p_fingerprint or v_receipt.filled_input <> v_ttl_seconds then
            return refuse_reused_request(s);
        end if;
    elsif not s.free_renewals then
        if not charge(s, 1, true) then
            return refuse_over_quota(s);
        end if;
    end if;

    if v_reason is not null then
        perform note_stale_attempt(r, s, p_lease, 'renew');
        return answer(s, json_build_object(
            'status', 'EXPIRED', 'lease_id', l.id, 'fencing_token', l.token::text, 'expires_at', null,
            'valid_for_ms', 0, 'renewable', false, 'reason', v_reason, 'replayed', v_replayed));
    end if;

    if not v_replayed then
        l.expires_at := greatest(l.expires_at, least(s.now + seconds(v_ttl_seconds), v_hold_limit));
        update leases
        set expires_at = l.expires_at, renewals = renewals + 1, last_renewed_at = s.now,
            process_session_id = coalesce(process_session_id, p_process_session_id)
        where project_id = p_project and id = p_lease;
    end if;
    return answer_with_receipt(s, json_build_object(
        'status', 'RENEWED', 'lease_id', l.id, 'fencing_token', l.token::text, 'expires_at', l.expires_at,
        'valid_for_ms', ms_between(s.now, l.expires_at),
        'renewable', coalesce(l.expires_at < v_hold_limit, true), 'replayed', v_replayed),
        case when not v_replayed then p_request_id end, p_fingerprint, array[p_lease], false, v_ttl_seconds);
end $$;
