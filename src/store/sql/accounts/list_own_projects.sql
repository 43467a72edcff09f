-- An account's projects in order of id. The operator's are all of them.
create function list_own_projects(p_account uuid, p_after uuid, p_limit integer) returns json
language plpgsql as $$
declare
    v_ids uuid[];
begin
    if exists (select from accounts where id = p_account and email is null) then
        v_ids := array(select id from projects where id > p_after and deleted_at is null
                       order by id limit p_limit + 1);
    else
        v_ids := array(select p.id from project_owners o join projects p on p.id = o.project_id
                       where o.account_id = p_account and o.project_id > p_after and p.deleted_at is null
                       order by o.project_id limit p_limit + 1);
    end if;
    return (select page_json('projects', array_agg(project_json(p) order by id), array_agg(id::text order by id), p_limit)
            from projects p where id = any (v_ids));
end $$;
