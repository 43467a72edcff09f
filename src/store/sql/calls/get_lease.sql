create function get_lease(p_project uuid, p_key uuid, p_lease uuid) returns reply
language plpgsql as $$
declare
    opened record := open_lease(p_project, p_key, p_lease);
    s standing := opened.s;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    end if;
    perform settle(opened.r, s.now);
    return answer(s, lease_json(opened.l, s, true));
end $$;
