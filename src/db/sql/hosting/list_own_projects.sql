-- An account's projects in order of id. The operator gets all projects.
create function list_own_projects(p_account uuid, p_after uuid, p_limit integer) returns json
language plpgsql as $$
declare
    v_ids uuid[];
    v_rows refcursor;
begin
    if is_operator(p_account) then
        v_ids := array(select id from projects where id > p_after and deleted_at is null
                       order by id limit p_limit + 1);
    else
        v_ids := array(select id from projects where id = any (array(select projects_of(p_account)))
                         and id > p_after and deleted_at is null order by id limit p_limit + 1);
    end if;
    open v_rows for select project_json(project, p_account), id::text from projects project where id = any (v_ids) order by project.id;
    return page_json('projects', v_rows, p_limit);
end $$;
