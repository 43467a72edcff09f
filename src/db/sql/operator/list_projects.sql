-- Projects in order of id, or only those with a given id or name.
create function list_projects(p_id_or_name text, p_after uuid, p_limit integer) returns json
language sql as $$
    select coalesce(json_agg(project), '[]') from (
        select id as project_id, name, plan, created_at, suspended_at is not null as suspended, email_of(owner_of(id)) as owner,
               (sum_usage(id, clock())).units as units_used
        from projects
        where deleted_at is null and id > p_after
          and (p_id_or_name is null or name = p_id_or_name or id::text = lower(p_id_or_name collate "C"))
        order by id limit p_limit) project
$$;
