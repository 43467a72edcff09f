-- Changes a member's role, or with none removes the member. Anyone may remove themselves.
create function change_member(p_project uuid, p_account uuid, p_member uuid, p_role text, p_revokes_keys boolean, p_shown text)
returns reply
language plpgsql as $$
declare
    v_is_leaving boolean := p_member = p_account and p_role is null;
    v_reply reply := lock_project(
        p_project, p_account, case when v_is_leaving and not p_revokes_keys then 'reader' else 'admin' end,
        p_only_removes => p_role is null);
    v_facts json := member_facts(p_project, p_member, p_role);
begin
    if v_reply.refused then
        return v_reply;
    elsif p_member = owner_of(p_project) then
        return refuse(null, 'FORBIDDEN', 'the owner cannot leave or be given a role; hand the project over first');
    elsif v_facts is null or has_changed(p_shown, v_facts) then
        return refuse_changed(null);
    end if;
    if p_revokes_keys and p_role is distinct from 'admin' then
        perform end_key(api_key, read_standing(p_project, null), actor_json(p_project, null, p_account))
        from (select api_key from keys_made_by(p_project, p_member) api_key order by id) made;
    end if;
    perform write_membership(p_project, p_account, p_member, p_role);
    return v_reply;
end $$;
