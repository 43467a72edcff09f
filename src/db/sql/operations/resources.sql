-- Reading the state of resources.

create type status_request as (resource text, run_id text);

create function status(call call, request status_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer_for_a_unit(caller, status_json(caller, request.resource, 100, p_run_id => request.run_id));
end $$;

create type list_resources_request as (prefix text, overdue boolean, "limit" integer, cursor text);

create function list_resources(call call, request list_resources_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_rows refcursor;
    v_prefix text := narrower_prefix(request.prefix, caller.prefix);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    if request.overdue then
        open v_rows for
            select case when due_at <= caller.now then status_json(caller, resource, 1) end, resource from expectations
            where project_id = call.project_id and resource >= v_prefix and resource < prefix_end(v_prefix)
              and resource > coalesce(request.cursor, '')
            order by resource;
    else
        open v_rows for
            select status_json(caller, name, 1), name from resources
            where project_id = call.project_id and name >= v_prefix and name < prefix_end(v_prefix)
              and name > coalesce(request.cursor, '')
            order by name;
    end if;
    return answer(caller, page_json('resources', v_rows, request.limit));
end $$;

create type conflicts_request as (resource text, paths text[], mode text, except_agent_id text, cursor text, page_bytes integer);

create function conflicts(call call, request conflicts_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer_for_a_unit(caller, conflicts_json(caller, request));
end $$;

-- Stable, so that all of it comes from one snapshot.
--
-- The holders come first, by slot, and then the ended leases, whose positions are a million higher. So a lease
-- that ends between two pages is not missed.
create function conflicts_json(caller standing, request conflicts_request) returns json
language plpgsql stable as $$
declare
    v_asked asked_cover := (cover_of(request.paths), request.mode, '{}');
    v_after bigint := greatest(request.cursor::bigint, -1);
    v_bytes integer := coalesce(request.page_bytes, page_bytes());
    res resources;
    v_rows refcursor;
    v_holders page;
    v_blocked page := empty_page();
begin
    select * into res from resources where project_id = caller.project_id and name = request.resource;
    open v_rows for
        select holder_json(lease, caller, (select array_agg(path) from unnest(paths) path where v_asked.cover && range_of(path))),
               slot::text
        from leases lease
        where project_id = caller.project_id and resource = request.resource and holds_slot and slot > v_after
          and end_reason is null and expires_at > caller.now
          and is_in_the_way(cover, mode, v_asked.cover, v_asked.mode) and (agent_id = request.except_agent_id) is not true
        order by lease.slot;
    v_holders := take_page(v_rows, most_covers(), v_bytes);
    if v_holders.cut_after is null then
        v_blocked := blocked_page(res, caller, most_covers(), v_bytes - v_holders.bytes, v_asked, request.except_agent_id,
                                  v_after - 1000000);
    end if;
    return json_build_object(
        'resource', request.resource, 'holders', v_holders.entries, 'blocked', v_blocked.entries,
        'next_cursor', cursor_at(coalesce(v_holders.cut_after, (v_blocked.cut_after::integer + 1000000)::text)));
end $$;
