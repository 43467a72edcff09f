-- An account's projects, with their usage and their export.

create function create_own_project(
    p_account uuid, p_project uuid, p_name text, p_key uuid, p_key_hash text, p_free_projects integer
) returns reply
language plpgsql @entry_point@ as $$
declare
    account accounts;
begin
    select * into account from accounts where id = p_account for update;
    if not found then
        return refuse(null, 'UNAUTHORIZED', 'the account has been deleted');
    end if;
    return add_project(account, p_project, p_name, p_key, p_key_hash, p_free_projects);
end $$;

-- Null unless the account is the project's owner, a member or the operator.
create function find_own_project(p_project uuid, p_account uuid) returns json
language sql @entry_point@ as $$
    select project_json(project, p_account) from projects project
    where project.id = p_project and project.deleted_at is null and project_access(p_project, p_account) is not null
$$;

-- An account's projects in order of id. The operator gets all projects.
create function list_own_projects(p_account uuid, p_after uuid, p_limit integer) returns json
language plpgsql @entry_point@ as $$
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

create function rename_project(p_project uuid, p_account uuid, p_name text) returns reply
language plpgsql @entry_point@ as $$
declare
    v_reply reply := lock_project(p_project, p_account, 'admin');
    v_before text := (select name from projects where id = p_project);
begin
    if not v_reply.refused and v_before <> p_name then
        update projects set name = p_name where id = p_project;
        perform audit_project(p_project, p_account, 'project.rename', jsonb_build_object('name', p_name, 'previous_name', v_before));
    end if;
    return v_reply;
end $$;

-- A month's units for each day, and the `p_largest` combinations of key, call and status that spent the most. The node
-- has checked the month.
create function usage_by_day(p_project uuid, p_month text, p_largest integer) returns json
language plpgsql stable @entry_point@ as $$
declare
    caller standing := read_standing(p_project, null);
    v_month date := utc_month(month_start(p_month, caller));
begin
    return (
        with days as materialized (select * from daily_units(p_project, v_month))
        select json_build_object(
            'now', caller.now, 'units', array(select units from days order by day),
            'months', array(select month_name(month::date)
                            from generate_series(utc_month(caller.now)::timestamp, oldest_month(caller.now), '-1 month') month),
            'largest', array(
                select json_build_object(
                    'key_id', nullif(key_id, nil_uuid()), 'key_name', key_name, 'call', call, 'status', status, 'units', units)
                from (select key_id, min(key_name) as key_name, call, status, sum(spent.units) as units
                      from days, day_breakdown(p_project, days.day, days.units) spent where p_largest > 0
                      group by key_id, call, status order by 5 desc, key_id, call, status limit p_largest) largest)));
end $$;

-- The next lines of one part of a project's export. `p_after` is the position at which the previous page ended.
--
-- Each line lists its fields, so that a new column cannot leak. No line has a key's hash, a lease's id or a request_id,
-- with which a reader of the file could act on the project. Returns null once the account may no longer export the
-- project.
create function export_page(p_project uuid, p_account uuid, p_part text, p_after text) returns json
language plpgsql @entry_point@ as $$
declare
    caller standing := read_standing(p_project, null);
    -- A position in a table with a key of two parts is a JSON array.
    v_after jsonb := coalesce(p_after, '["", ""]');
    v_rows refcursor;
    v_page page;
begin
    if caller.refusal is not null or (p_account is not null and project_access(p_project, p_account) is distinct from 'owner') then
        return null;
    end if;
    case p_part
    when 'project' then
        perform audit_project(p_project, p_account, 'project.export', '{}');
        open v_rows for
            select json_build_object(
                'project_id', id, 'name', name, 'plan', plan, 'created_at', created_at, 'exported_at', caller.now,
                'owner', email_of(owner_of(id)),
                'members', array(select json_build_object('email', email_of(account_id), 'role', role, 'added_at', added_at)
                                 from project_members where project_id = p_project order by added_at)), ''
            from projects where id = p_project;
    when 'key' then
        open v_rows for
            select key_json(api_key, caller), json_build_array(id)::text
            from (select api_key, id from api_keys api_key where project_id = p_project offset 0) own
            where id::text collate "C" > v_after ->> 0 order by own.id;
    when 'resource' then
        open v_rows for
            select json_build_object('resource', name, 'last_completed_at', last_completed_at,
                                     'frozen', frozen, 'supersede', granted_supersede(p_project, name),
                                     'policy', nullif(policy_json(res, name)::jsonb, policy_json(null, name)::jsonb)),
                   json_build_array(name)::text
            from resources res where project_id = p_project and name > v_after ->> 0 order by name;
    when 'lease' then
        open v_rows for
            select exported_lease(lease, caller), json_build_array(resource, token)::text from leases lease
            where project_id = p_project and token > 0 -- for leases_history
              and (resource, token) > (v_after ->> 0, coalesce(nullif(v_after ->> 1, ''), '0')::bigint)
            order by resource, token;
    when 'progress' then
        open v_rows for
            select progress_json(caller, resource, nullif(run_id, '')), json_build_array(resource, run_id)::text
            from progress where project_id = p_project and (resource, run_id) > (v_after ->> 0, v_after ->> 1)
            order by resource, run_id;
    when 'audit' then
        open v_rows for
            select audit_json(entry), json_build_array(number)::text
            from audit_entries entry where project_id = p_project and number > coalesce(nullif(v_after ->> 0, ''), '0')::bigint
            order by number;
    when 'usage' then
        open v_rows for
            select breakdown_json(spent), json_build_array(position)::text
            from generate_series(oldest_month(caller.now)::timestamp, utc_month(caller.now), '1 month') month,
                 month_breakdown(p_project, month::date, v_after ->> 0);
    end case;
    v_page := take_page(v_rows, 1000, page_bytes());
    return json_build_object('lines', v_page.entries, 'next', v_page.cut_after);
end $$;

create function exported_lease(lease leases, caller standing) returns json
language plpgsql stable as $$
begin
    lease.id := null;
    return lease_json(lease, caller, true);
end $$;
