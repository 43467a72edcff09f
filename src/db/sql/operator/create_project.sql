-- Makes a project with its first key, an admin key.
create function create_project(
    p_project uuid, p_name text, p_plan text, p_key uuid, p_secret_hash text, p_account uuid default null
) returns reply
language plpgsql as $$
declare
    v_reply reply;
begin
    if not exists (select from plans where name = p_plan) then
        return refuse_plan(p_plan);
    end if;
    -- A new project has no forgotten holders, so a pause that has already begun does not apply to it.
    insert into projects (id, name, plan, created_at, ended_pause)
    select p_project, p_name, p_plan, clock(), pause_number from recovery;
    v_reply := add_key(read_standing(p_project, null), actor_json(p_project, null, p_account),
                       p_key, p_secret_hash, 'first key', 'admin', '', null);
    perform audit_project(p_project, p_account, 'project.create', jsonb_build_object('name', p_name, 'plan', p_plan));
    perform audit_project(p_project, p_account, 'key.create', key_detail(v_reply.body));
    return v_reply;
end $$;

create function refuse_plan(p_plan text) returns reply
language sql as $$
    select refuse(null, 'INVALID_REQUEST',
                  format('there is no plan %s; the plans are %s', to_json(p_plan), string_agg(name, ', ' order by name collate "C")),
                  'plan')
    from plans
$$;
