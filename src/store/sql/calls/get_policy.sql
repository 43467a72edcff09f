create function get_policy(p_project uuid, p_key uuid, p_resource text) returns reply
language plpgsql as $$
declare
    s standing := read_standing(p_project, p_key);
    r resources;
begin
    if s.refusal is not null then
        return refuse_caller(s);
    end if;
    select * into r from resources where project_id = p_project and name = p_resource;
    return answer(s, policy_json(r, p_resource));
end $$;
