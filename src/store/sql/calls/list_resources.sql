create function list_resources(p_project uuid, p_key uuid, p_prefix text, p_after text, p_limit integer)
returns reply
language plpgsql as $$
declare
    s standing := read_standing(p_project, p_key);
begin
    if s.refusal is not null then
        return refuse_caller(s);
    end if;
    return answer(s, (
        select page_json('resources', array_agg(status_json(s, name, 1)), array_agg(name), p_limit) from (
            select name from resources
            where project_id = p_project and name >= p_prefix and name < prefix_end(p_prefix) and name > p_after
            order by name limit p_limit + 1) page));
end $$;
