-- A receipt is the idempotency record of a request_id that has had its effect.

-- Call it after locking the resources, so that copies of a request take turns. If requests share a request_id but no
-- resource, the receipt's primary key stops the second request: see run_group().
create function find_receipt(call call, p_request_id text) returns receipts
language plpgsql as $$
declare
    v_receipt receipts;
begin
    if p_request_id is not null then
        select * into v_receipt from receipts where project_id = call.project_id and request_id = p_request_id;
    end if;
    return v_receipt;
end $$;

-- Records that a call has had its effect. `p_lease` is the lease that it acted on, or null for a grant. Returns whether
-- a receipt was written, which needs a request_id.
create function write_receipt(
    call call, p_request_id text, p_now timestamptz, p_lease uuid default null, p_filled_input integer default null
) returns boolean
language plpgsql as $$
begin
    if p_request_id is not null then
        insert into receipts (project_id, request_id, key_family, fingerprint, filled_input, lease_ids, is_grant, kept_from)
        values (call.project_id, p_request_id, call.key_family, call.fingerprint, p_filled_input,
                coalesce(call.new_lease_ids, array[p_lease]), p_lease is null, p_now);
    end if;
    return found;
end $$;

-- A receipt or a place in a queue belongs to the key that made it, and to that key's rotations. Rows written by release
-- 0.1.1 name no key, and match any caller.
create function is_callers(p_key_family uuid, call call) returns boolean
language sql immutable as $$ select p_key_family is null or p_key_family is not distinct from call.key_family $$;

-- Whether the request_id has a receipt from a different request or a different key.
create function is_another_request(p_receipt receipts, call call) returns boolean
language sql immutable as $$
    select p_receipt.request_id is not null
           and (p_receipt.fingerprint <> call.fingerprint or not is_callers(p_receipt.key_family, call))
$$;

create function refuse_reused_request(caller standing) returns reply
language sql as $$
    select refuse(caller, 'REQUEST_ID_CONFLICT',
                  'this request_id was used by another key, or for another operation or other input; '
                  'use a new one for each request, such as a UUID')
$$;

-- Refuses the replay of a grant if any of its leases has ended. Null while all are live. The caller has locked and
-- settled the leases' resources.
create function refuse_ended_grant(caller standing, p_receipt receipts) returns reply
language plpgsql as $$
declare
    v_ended record;
begin
    select granted.id, lease.resource, coalesce(lease.end_reason, 'expired') as reason into v_ended
    from unnest(p_receipt.lease_ids) with ordinality granted (id, position)
    left join lateral (select * from leases where project_id = caller.project_id and id = granted.id offset 0) lease on true
    where lease.id is null or lease.end_reason is not null
    order by granted.position limit 1;
    if not found then
        return null;
    end if;
    return refuse_with(caller, json_build_object(
        'status', 'EXPIRED', 'replayed', true,
        'message', 'the lease granted to this request_id has ended; acquire again with a new request_id',
        'lease_id', v_ended.id, 'resource', v_ended.resource, 'reason', v_ended.reason));
end $$;
