create type conflicts_request as (resource text, paths text[], mode text, except_agent_id text);

create function conflicts(call call, request conflicts_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_body json;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    v_body := conflicts_json(caller, request.resource, cover_of(request.paths), request.mode, request.except_agent_id);
    return case when charge(caller, 1) then answer(caller, v_body) else refuse_over_quota(caller) end;
end $$;

-- Stable, so that all of it comes from one snapshot.
create function conflicts_json(caller standing, p_name text, p_cover path_multirange, p_mode text, p_except_agent_id text)
returns json
language plpgsql stable as $$
declare
    res resources;
begin
    select * into res from resources where project_id = caller.project_id and name = p_name;
    return json_build_object(
        'resource', p_name,
        'holders', array(
            select holder_json(lease, caller, (select array_agg(path) from unnest(paths) path where p_cover && range_of(path)))
            from leases lease
            where project_id = caller.project_id and resource = p_name and holds_slot
              and end_reason is null and expires_at > caller.now
              and is_in_the_way(cover, mode, p_cover, p_mode) and (agent_id = p_except_agent_id) is not true
            order by slot),
        'blocked', blocked_json(res, caller, 1000, p_cover, p_mode, p_except_agent_id));
end $$;
