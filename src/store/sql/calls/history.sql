create function history(p_project uuid, p_key uuid, p_resource text, p_below_token bigint, p_limit integer)
returns reply
language plpgsql as $$
declare
    s standing := read_standing(p_project, p_key);
begin
    if s.refusal is not null then
        return refuse_caller(s);
    end if;
    return answer(s, (
        select page_json('leases', array_agg(lease), array_agg(token::text), p_limit) from (
            select lease_json(l, s, false) as lease, l.token from leases l
            where l.project_id = p_project and l.resource = p_resource and l.token < p_below_token
            order by l.token desc limit p_limit + 1) page));
end $$;
