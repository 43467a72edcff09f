create function revoke_lease(p_project uuid, p_key uuid, p_lease uuid, p_reason text, p_immediate boolean)
returns reply
language plpgsql as $$
declare
    opened record := open_lease(p_project, p_key, p_lease);
    s standing := opened.s;
    r resources := opened.r;
    l leases;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    end if;
    perform settle(r, s.now);
    -- The slot stays empty for as long as if the holder had fallen silent, so its deadline stays true.
    update leases live
    set end_reason = 'revoked', ended_at = s.now, revoke_reason = p_reason,
        slot_free_at = slot_frees_at(live, r.lock_delay_seconds)
    where project_id = p_project and id = p_lease and end_reason is null;
    if p_immediate then
        perform free_slot(r, s, p_lease);
    end if;
    select * into strict l from leases where project_id = p_project and id = p_lease;
    return answer(s, json_build_object(
        'status', case when l.end_reason = 'revoked' then 'REVOKED' else 'NOT_ACTIVE' end,
        'lease_id', p_lease, 'available_at', l.slot_free_at));
end $$;
