create type list_leases_request as (prefix text, agent_id text, "limit" integer, cursor text, page_bytes integer);

-- Live leases by resource and slot, after the position that a cursor named.
create function list_leases(call call, request list_leases_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_rows refcursor;
    v_position text := coalesce(request.cursor, '0:');
    v_after_slot integer := split_part(v_position, ':', 1);
    v_after_resource text := substr(v_position, strpos(v_position, ':') + 1);
    v_prefix text := narrower_prefix(request.prefix, caller.prefix);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    open v_rows for
        select case when lease.end_reason is null and lease.expires_at > caller.now
                     and (request.agent_id is null or lease.agent_id = request.agent_id)
                    then lease_json(lease, caller, false) end,
               lease.slot || ':' || lease.resource
        from leases lease
        where lease.project_id = call.project_id and lease.holds_slot
          and lease.resource >= greatest(v_prefix, v_after_resource collate "C") and lease.resource < prefix_end(v_prefix)
          and unindexed(lease.resource <> v_after_resource or lease.slot > v_after_slot)
        order by lease.resource, lease.slot;
    return answer(caller, page_json('leases', v_rows, request.limit, request.page_bytes));
end $$;
