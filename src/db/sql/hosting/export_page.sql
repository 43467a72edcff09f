-- The next lines of one part of a project's export. `p_after` is the position at which the previous page ended.
--
-- Each line lists its fields, so that a new column cannot leak. No line has a key's hash, a lease's id or a request_id,
-- with which a reader of the file could act on the project. Returns null once the account may no longer export the
-- project.
create function export_page(p_project uuid, p_account uuid, p_part text, p_after text) returns json
language plpgsql as $$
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
