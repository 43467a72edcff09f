create function request_lock(p_project uuid, p_request_id text) returns bigint
language sql stable as $$ select hashtextextended(p_project::text || p_request_id, 0) $$;

-- Opens a shortcut: takes the request's lock if that needs no wait.
create function may_hurry(p_project uuid, p_request_id text) returns boolean
language sql as $$
    select reads_committed() and coalesce(pg_try_advisory_xact_lock(request_lock(p_project, p_request_id)), true)
$$;

-- Makes calls with one request_id take turns, and returns its receipt if it has had an effect.
create function lock_request(p_project uuid, p_request_id text) returns receipts
language plpgsql as $$
declare
    v_lock bigint := request_lock(p_project, p_request_id);
    v_receipt receipts;
begin
    if p_request_id is not null then
        if not pg_try_advisory_xact_lock(v_lock) then
            perform pg_advisory_xact_lock(v_lock);
        end if;
        select * into v_receipt from receipts where project_id = p_project and request_id = p_request_id;
    end if;
    return v_receipt;
end $$;

-- Ends a call that has had its effect. With no request_id, or for a replay, nothing is written.
create function answer_with_receipt(
    s standing, p_body json, p_request_id text, p_fingerprint bytea, p_lease_ids uuid[],
    p_is_grant boolean default false, p_filled_input integer default null
) returns reply
language plpgsql as $$
begin
    if p_request_id is not null then
        insert into receipts (project_id, request_id, fingerprint, filled_input, lease_ids, is_grant, kept_from)
        values (s.project_id, p_request_id, p_fingerprint, p_filled_input, p_lease_ids, p_is_grant, s.now);
    end if;
    return answer(s, p_body);
end $$;

create function refuse_reused_request(s standing) returns reply
language sql as $$
    select refuse(s, 'REQUEST_ID_CONFLICT',
                  'this request_id was used for another operation or other input; use a new one for each request')
$$;

-- The refusal for a replayed grant of which a lease has ended; null while all are live.
-- The caller holds the locks of the leases' resources, and has settled them.
create function refuse_ended_grant(s standing, p_receipt receipts) returns reply
language plpgsql as $$
declare
    v_ended record;
begin
    select granted.id, l.resource, coalesce(l.end_reason, 'expired') as reason into v_ended
    from unnest(p_receipt.lease_ids) with ordinality granted (id, position)
    left join leases l on l.project_id = s.project_id and l.id = granted.id
    where l.id is null or l.end_reason is not null
    order by granted.position limit 1;
    if not found then
        return null;
    end if;
    return refuse_with(s, json_build_object(
        'status', 'EXPIRED', 'replayed', true,
        'message', 'the lease granted to this request_id has ended; acquire again with a new request_id',
        'lease_id', v_ended.id, 'resource', v_ended.resource, 'reason', v_ended.reason));
end $$;
