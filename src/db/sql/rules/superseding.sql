-- A caller with a `supersede` number is refused if a caller with a higher number waits for the name or has been granted
-- it. The highest granted number is stored with the progress of the run that has no id.

create function granted_supersede(p_project uuid, p_name text) returns bigint
language sql stable as $$ select (find_progress(p_project, p_name, null)).supersede $$;

-- The highest number above the request's. Null if there is none.
create function superseding_number(res resources, request acquire_request) returns bigint
language plpgsql stable as $$
begin
    return nullif(greatest(request.supersede, granted_supersede(res.project_id, res.name), case when has_queue(res) then (
        select max(supersede) from tickets
        where project_id = res.project_id and resource = res.name
          and (is_present(present_until, node_id, (select live_nodes())) or is_returning(returns_by))) end), request.supersede);
end $$;

create function refuse_superseded(res resources, caller standing, request acquire_request, p_by bigint) returns reply
language plpgsql as $$
declare
    v_granted progress := find_progress(res.project_id, res.name, null);
begin
    if v_granted.supersede > request.supersede then
        perform note_use(v_granted, caller.now);
    end if;
    return refuse_with(caller, json_build_object(
        'status', 'SUPERSEDED', 'resource', res.name, 'superseded_by', p_by,
        'message', format('%s is superseded by %s, which %s; to go back to it, leave out supersede', request.supersede, p_by,
                          case when p_by = v_granted.supersede then 'has been granted the resource' else 'is waiting' end)));
end $$;

-- Stores the number of a caller that has just been granted the name.
create function record_supersede(res resources, caller standing, p_number bigint) returns void
language plpgsql as $$
begin
    insert into progress (project_id, resource, run_id, used_at, supersede) values (res.project_id, res.name, '', caller.now, p_number)
    on conflict (project_id, resource, run_id) do update set used_at = next_used_at(progress.used_at, caller.now), supersede = p_number;
end $$;
