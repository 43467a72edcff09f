create function clear_progress(p_project uuid, p_key uuid, p_resource text) returns reply
language plpgsql as $$
declare
    r resources := lock_known_resource(p_project, p_resource);
    s standing := read_standing(p_project, p_key);
begin
    if s.refusal is not null then
        return refuse_caller(s);
    end if;
    delete from checkpoints where project_id = p_project and resource = r.name;
    delete from completions where project_id = p_project and resource = r.name;
    return answer(s, json_build_object('status', 'CLEARED', 'resource', p_resource));
end $$;
