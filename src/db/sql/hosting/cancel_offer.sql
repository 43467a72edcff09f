-- The owner withdraws the offer to this member, or the member declines it.
create function cancel_offer(p_project uuid, p_account uuid, p_member uuid) returns reply
language plpgsql as $$
declare
    v_reply reply := lock_project(
        p_project, p_account, case when p_member = p_account then 'reader' else 'owner' end, p_only_removes => true);
begin
    if v_reply.refused then
        return v_reply;
    elsif offered_to(p_project) is distinct from p_member then
        return refuse_changed(null);
    end if;
    perform end_offer(p_project, p_account);
    return v_reply;
end $$;
