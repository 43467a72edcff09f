create type verify_request as (resource text, fencing_token bigint, paths text[], operation text);

create function verify(call call, request verify_request) returns reply
language plpgsql as $$
declare
    res resources := lock_known_resource(call.project_id, request.resource);
    caller standing := read_standing(call);
    lease leases;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    caller := charge(caller, 1);
    if caller.units_charged is null then
        return refuse_over_quota(caller);
    end if;
    select * into lease from leases where project_id = res.project_id and resource = res.name and token = request.fencing_token;
    if found and end_reason_at(lease, caller.now) is null then
        if request.paths is not null and not (lease.mode = 'exclusive'
                                              and coalesce(lease.cover @> cover_of(request.paths), true)) then
            return refuse_with(caller, json_build_object(
                'status', 'STALE', 'resource', request.resource,
                'message', 'the lease is live, but does not hold all of these paths exclusively; do not write to them'));
        end if;
        return answer(caller, json_build_object(
            'status', 'CURRENT', 'resource', request.resource, 'fencing_token', lease.token::text,
            'slot', shown_slot(lease.slot, lease.cover), 'expires_at', lease.expires_at,
            'valid_for_ms', ms_between(valid_from(lease.granted_at, lease.expires_at, caller.now, res.ttls, 0), lease.expires_at)));
    elsif found then
        perform note_stale_attempt(res, caller, lease.id, 'verify', null, request.operation);
    end if;
    return refuse_with(caller, json_build_object(
        'status', 'STALE', 'resource', request.resource, 'reason', end_reason_at(lease, caller.now),
        'message', 'no live lease on this resource has that token; do not go on with the work'));
end $$;
