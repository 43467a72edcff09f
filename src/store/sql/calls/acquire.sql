-- One attempt at a lease. With `p_wait_ms` above 0, an attempt that finds no room takes a ticket
-- instead of being denied, and the node calls again when it is woken or the time is up.
-- `p_waiter` identifies such a call across its attempts.
--
-- The body is a shortcut for the commonest call: an exclusive lease on a name that is new or was
-- released, with no queue and no policy. It only ever grants. In any other case it leaves the call to
-- acquire_in_full(), having written at most the resource's empty row.
create function acquire(
    p_project uuid, p_key uuid, p_request_id text, p_fingerprint bytea, p_lease uuid, p_resource text,
    p_mode text, p_capacity integer, p_ttl_seconds integer, p_agent_id text, p_metadata text,
    p_process_session_id uuid, p_unless_completed boolean, p_waiter uuid, p_node uuid, p_wait_ms integer
) returns reply
language plpgsql as $$
declare
    v_last_token bigint;
    v_plain boolean;
    v_now timestamptz;
    v_token bigint;
    v_expires_at timestamptz;
    v_cap bigint;
    v_units_left bigint;
    v_per_minute integer;
    v_burst integer;
    v_previous json;
    v_checkpoint json;
begin
    <<shortcut>>
    begin
        exit shortcut when p_mode <> 'exclusive' or p_unless_completed or not may_hurry(p_project, p_request_id);
        select last_token, not has_queue(r) and not has_policy(r) into v_last_token, v_plain
        from resources r where project_id = p_project and name = p_resource for update;
        if not found then
            insert into resources (project_id, name, kept_from) values (p_project, p_resource, clock())
            on conflict do nothing returning last_token, true into v_last_token, v_plain;
        end if;
        exit shortcut when v_plain is not true;

        v_now := clock();
        select next_token(v_last_token, v_now, token_floor), monthly_units, calls_per_minute, burst
        into v_token, v_cap, v_per_minute, v_burst
        from standing_at(p_project, p_key, v_now)
        where refusal is null and (paused_until > v_now) is not true
          and not exists (select from receipts where project_id = p_project and request_id = p_request_id);
        exit shortcut when not found;

        if v_last_token > 0 then
            -- Nobody holds beside an exclusive lease, so after its release every slot is empty.
            select previous_json(l), (select checkpoint_json(c) from checkpoints c
                                      where project_id = p_project and resource = p_resource)
            into v_previous, v_checkpoint from leases l
            where project_id = p_project and resource = p_resource and token = v_last_token
              and mode = 'exclusive' and end_reason = 'released';
            exit shortcut when not found;
        end if;

        v_units_left := add_units(p_project, v_now, v_cap, 1);
        exit shortcut when v_units_left is null;

        v_expires_at := v_now + seconds(p_ttl_seconds);
        update resources set last_token = v_token, capacity = 1, mode = p_mode
        where project_id = p_project and name = p_resource;
        insert into leases (project_id, id, resource, token, slot, capacity, mode, ttl_seconds,
                            agent_id, metadata, process_session_id, granted_at, expires_at)
        values (p_project, p_lease, p_resource, v_token, 0, 1, p_mode, p_ttl_seconds,
                p_agent_id, p_metadata::json, p_process_session_id, v_now, v_expires_at);
        if p_request_id is not null then
            insert into receipts (project_id, request_id, fingerprint, filled_input, lease_ids, is_grant, kept_from)
            values (p_project, p_request_id, p_fingerprint, 1, array[p_lease], true, v_now);
        end if;
        return (false,
                grant_body(p_lease, p_resource, v_token, v_now, v_expires_at, 0, p_mode, 1, false,
                           v_checkpoint, v_previous),
                case when v_cap is not null then v_units_left end, v_per_minute, v_burst);
    end;
    return acquire_in_full(
        p_project, p_key, p_request_id, p_fingerprint, p_lease, p_resource, p_mode, p_capacity, p_ttl_seconds,
        p_agent_id, p_metadata, p_process_session_id, p_unless_completed, p_waiter, p_node, p_wait_ms);
end $$;
