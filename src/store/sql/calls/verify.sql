create function verify(p_project uuid, p_key uuid, p_resource text, p_token bigint, p_operation text)
returns reply
language plpgsql as $$
declare
    r resources := lock_known_resource(p_project, p_resource);
    s standing := read_standing(p_project, p_key);
    l leases;
begin
    if s.refusal is not null then
        return refuse_caller(s);
    elsif not charge(s, 1) then
        return refuse_over_quota(s);
    end if;
    select * into l from leases where project_id = r.project_id and resource = r.name and token = p_token;
    if found and end_reason_at(l, s.now) is null then
        return answer(s, json_build_object(
            'status', 'CURRENT', 'resource', p_resource, 'fencing_token', l.token::text, 'slot', l.slot,
            'expires_at', l.expires_at, 'valid_for_ms', ms_between(s.now, l.expires_at)));
    elsif found then
        perform note_stale_attempt(r, s, l.id, 'verify', p_operation);
    end if;
    return refuse_with(s, json_build_object(
        'status', 'STALE', 'resource', p_resource, 'reason', end_reason_at(l, s.now),
        'message', 'no live lease on this resource has that token; do not go on with the work'));
end $$;
