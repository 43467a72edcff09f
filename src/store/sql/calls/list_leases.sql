-- Live leases by resource and slot, after the position that a cursor named.
create function list_leases(
    p_project uuid, p_key uuid, p_prefix text, p_agent_id text,
    p_after_resource text, p_after_slot integer, p_limit integer
) returns reply
language plpgsql as $$
declare
    s standing := read_standing(p_project, p_key);
begin
    if s.refusal is not null then
        return refuse_caller(s);
    end if;
    return answer(s, (
        select page_json('leases', array_agg(lease), array_agg(position), p_limit) from (
            select lease_json(l, s, false) as lease, l.slot || ':' || l.resource as position
            from leases l
            where l.project_id = p_project and l.holds_slot
              and l.resource >= p_prefix and l.resource < prefix_end(p_prefix)
              and (l.resource, l.slot) > (p_after_resource, p_after_slot)
              and l.end_reason is null and l.expires_at > s.now
              and (p_agent_id is null or l.agent_id = p_agent_id)
            order by l.resource, l.slot limit p_limit + 1) page));
end $$;
