-- An incident is a lease that expired, was revoked, failed or had a stale attempt. Each function that
-- writes needs the resource's lock.

-- A lease's position in the list of incidents. It does not change when the lease's expiry is recorded.
create function position_of(lease leases) returns text
language sql stable as $$ select incident_position(coalesce(lease.ended_at, lease.expires_at), lease.token, lease.id) $$;

create function record_incident(lease leases) returns void
language plpgsql as $$
begin
    insert into incidents values (lease.project_id, lease.resource, lease.token, position_of(lease)) on conflict do nothing;
end $$;

-- Whether a call with an ended lease shows that its holder kept working while someone else could have the slot. Two
-- cases do not count. After a revoke that is not immediate, the holder learns of the revoke from a refused call. After
-- a release, a renewal or a second release may already have been on its way.
create function is_stale_attempt(lease leases, p_call text, p_now timestamptz) returns boolean
language sql immutable as $$
    select lease.end_reason = 'expired'
           or (lease.end_reason = 'revoked' and (lease.is_evicted is true or lease.expires_at <= p_now))
           or (not lease.holds_slot and p_call in ('checkpoint', 'verify'))
$$;

-- Records the end of a lease that a call tried to use, and the attempt if it is a stale one.
create function note_stale_attempt(
    res resources, caller standing, p_lease uuid, p_call text, p_request_id text, p_operation text default null
) returns void
language plpgsql as $$
begin
    perform settle(res, caller);
    perform count_stale_attempt(caller, p_lease, p_call, p_request_id, p_operation);
end $$;

-- A refused call leaves no receipt. So the recorded attempt has a hash of the request_id, and a
-- retry is not counted again.
create function count_stale_attempt(
    caller standing, p_lease uuid, p_call text, p_request_id text default null, p_operation text default null
) returns void
language plpgsql as $$
declare
    v_request text := hashtextextended(p_call || p_request_id, 0);
    lease leases;
begin
    update leases ended
    set stale_attempts = stale_attempts + 1,
        recent_stale_attempts = recent_stale_attempts[greatest(cardinality(recent_stale_attempts) - 8, 1):]
            || jsonb_build_object('at', caller.now, 'call', p_call, 'operation', p_operation, 'request', v_request)
    where project_id = caller.project_id and id = p_lease and is_stale_attempt(ended, p_call, caller.now)
      and not exists (select from unnest(recent_stale_attempts) earlier where earlier ->> 'request' = v_request)
    returning * into lease;
    if found then
        -- This saves the console's list of resources from searching the history.
        update resources set last_stale_at = caller.now where project_id = lease.project_id and name = lease.resource;
        perform record_incident(lease), add_incident_counts(lease.project_id, p_stale_attempts => 1);
    end if;
end $$;

create function last_stale_attempt_at(lease leases) returns timestamptz
language sql stable as $$ select (lease.recent_stale_attempts[cardinality(lease.recent_stale_attempts)] ->> 'at')::timestamptz $$;

-- It never waits for a lock, so the order of locks does not apply to it.
create function add_incident_counts(p_project uuid, p_takeovers integer default 0, p_stale_attempts integer default 0) returns void
language plpgsql as $$
begin
    update incident_counts set takeovers = takeovers + p_takeovers, stale_attempts = stale_attempts + p_stale_attempts
    where ctid = (select ctid from incident_counts where project_id = p_project limit 1 for update skip locked);
    if not found then
        insert into incident_counts values (p_project, p_takeovers, p_stale_attempts);
    end if;
end $$;
