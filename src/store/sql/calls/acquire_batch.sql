-- Exclusive leases on every resource, or on none. `p_leases` runs parallel to `p_resources`.
create function acquire_batch(
    p_project uuid, p_key uuid, p_request_id text, p_fingerprint bytea, p_leases uuid[], p_resources text[],
    p_ttl_seconds integer, p_agent_id text, p_metadata text, p_process_session_id uuid
) returns reply
language plpgsql as $$
declare
    v_receipt receipts := lock_request(p_project, p_request_id);
    t terms := ('exclusive', 1, p_ttl_seconds, p_agent_id, p_metadata::json, p_process_session_id);
    v_locked resources[] := array_fill(null::resources, array[cardinality(p_resources)]);
    v_position integer;
    v_reply reply;
    r resources;
    s standing;
begin
    for v_position in
        select position from unnest(p_resources) with ordinality asked (name, position) order by name collate "C"
    loop
        v_locked[v_position] := lock_resource(p_project, p_resources[v_position]);
    end loop;
    s := read_standing(p_project, p_key);

    if s.refusal is not null then
        v_reply := refuse_caller(s);
    elsif v_receipt.request_id is null then
        v_reply := decide_batch(v_locked, s, t, p_leases, p_request_id, p_fingerprint);
    elsif v_receipt.fingerprint <> p_fingerprint then
        v_reply := refuse_reused_request(s);
    else
        foreach r in array v_locked loop
            perform settle(r, s.now);
        end loop;
        v_reply := refuse_ended_grant(s, v_receipt);
        if v_reply.refused is null then
            v_reply := answer(s, batch_json(s, v_receipt.lease_ids, true));
        end if;
    end if;

    if v_reply.refused then
        foreach r in array v_locked loop
            perform discard_if_unused(r);
        end loop;
    end if;
    return v_reply;
end $$;

create function decide_batch(
    p_locked resources[], s standing, t terms, p_leases uuid[], p_request_id text, p_fingerprint bytea
) returns reply
language plpgsql as $$
declare
    r resources;
    o occupancy;
    v_head bigint[];
    v_busy resources[] := '{}';
    v_retry_after_seconds bigint;
begin
    foreach r in array p_locked loop
        o := count_slots(r, s);
        v_head := queue_head(r, o);
        if coalesce(r.pinned_capacity, case when o.taken > 0 or cardinality(v_head) > 0 then r.capacity end) > 1 then
            return refuse_capacity(r, s);
        elsif not has_turn(o, v_head) then
            v_busy := v_busy || r;
            v_retry_after_seconds := greatest(v_retry_after_seconds, retry_after_seconds(r, s, o));
        end if;
    end loop;
    if not charge(s, cardinality(p_locked)) then
        return refuse_over_quota(s);
    end if;
    if cardinality(v_busy) > 0 then
        return refuse_with(s, json_build_object(
            'status', 'DENIED', 'message', 'some of the resources are busy, so none was granted; try again later',
            'resource', v_busy[1].name, 'holders', holders_json(v_busy[1], s, 10),
            'busy', array(select name from unnest(v_busy)), 'retry_after_seconds', v_retry_after_seconds));
    end if;
    for i in 1..cardinality(p_locked) loop
        perform grant_lease(p_locked[i], s, count_slots(p_locked[i], s), t, p_leases[i]);
    end loop;
    return answer_with_receipt(s, batch_json(s, p_leases, false), p_request_id, p_fingerprint, p_leases, true);
end $$;

create function batch_json(s standing, p_leases uuid[], p_replayed boolean) returns json
language sql as $$
    select json_build_object('status', 'GRANTED', 'replayed', p_replayed, 'leases', array(
        select (select grant_json(l, s, p_replayed, false) from leases l
                where l.project_id = s.project_id and l.id = granted.id)
        from unnest(p_leases) with ordinality granted (id, position) order by granted.position))
$$;
