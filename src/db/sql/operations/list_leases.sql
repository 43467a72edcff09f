create type list_leases_request as (prefix text, agent_id text, "limit" integer, cursor text);

-- Live leases by resource and slot, after the position that a cursor named.
create function list_leases(call call, request list_leases_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_position text := coalesce(request.cursor, '0:');
    v_after_slot integer := split_part(v_position, ':', 1);
    v_after_resource text := substr(v_position, strpos(v_position, ':') + 1);
    v_prefix text := narrower_prefix(request.prefix, caller.prefix);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer(caller, (
        select page_json('leases', array_agg(entry), array_agg(position), request.limit) from (
            select lease_json(lease, caller, false) as entry, lease.slot || ':' || lease.resource as position
            from leases lease
            where lease.project_id = call.project_id and lease.holds_slot
              and lease.resource >= v_prefix and lease.resource < prefix_end(v_prefix)
              and (lease.resource, lease.slot) > (v_after_resource, v_after_slot)
              and lease.end_reason is null and lease.expires_at > caller.now
              and (request.agent_id is null or lease.agent_id = request.agent_id)
            order by lease.resource, lease.slot limit request.limit + 1) page));
end $$;
