-- Who holds, blocks or waits for any of these paths: in one tree, or in each of the project's after `p_after`.
create function look_up_paths(p_project uuid, p_paths text[], p_name text, p_after text) returns json
language plpgsql @entry_point@ as $$
declare
    caller standing := read_standing(p_project, null);
    v_rows refcursor;
    v_page page;
begin
    open v_rows for
        select tree_json(caller, name, p_paths), name from (
            select p_name as name where p_name is not null
            union all
            (select name from resources
             where p_name is null and project_id = p_project and name > p_after and (is_tree or paths_queued_until is not null)
             order by name)) trees;
    v_page := take_page(v_rows, 10, table_bytes());
    return json_build_object('now', caller.now, 'trees', v_page.entries, 'next_cursor', cursor_at(v_page.cut_after));
end $$;

-- Null if no holder, ended lease or waiter in this tree overlaps the paths.
create function tree_json(caller standing, p_name text, p_paths text[]) returns json
language plpgsql stable as $$
declare
    v_conflicts json;
    v_queue json;
begin
    -- Most trees are ruled out here, which costs far less than what follows.
    if not exists (select from leases where project_id = caller.project_id and resource = p_name and holds_slot
                     and is_in_the_way(cover, mode, (select cover_of(p_paths)), 'exclusive'))
       and (select true from tickets where project_id = caller.project_id and resource = p_name limit 1) is null then
        return null;
    end if;
    v_conflicts := conflicts_json(caller, (p_name, p_paths, 'exclusive', null, null, table_bytes() / 2));
    v_queue := queue_json(caller, p_name, cover_of(p_paths));
    if json_array_length(v_conflicts -> 'holders') + json_array_length(v_conflicts -> 'blocked')
       + json_array_length(v_queue -> 'waiters') = 0 then
        return null;
    end if;
    return json_build_object('conflicts', v_conflicts, 'queue', v_queue);
end $$;

-- The first 100 waiters that want any of `p_cover`, each with the holders and the earlier waiters in its way. Large
-- covers are slow to compare. So after 3 MB have been compared, each further waiter shows only the obstacle that its
-- ticket names.
create function queue_json(caller standing, p_name text, p_cover path_multirange) returns json
language plpgsql stable as $$
declare
    v_rows refcursor;
begin
    open v_rows for
        with tickets_in_turn as not materialized (
            select distinct on (place) * from present_tickets where project_id = caller.project_id and resource = p_name order by place),
        shown as materialized (
            select *, row_number() over (order by place) as rank
            from (select * from tickets_in_turn where is_in_the_way(cover, mode, p_cover, 'exclusive') order by place limit 101) first),
        others as materialized (
            select id, dismissed_place() as place, agent_id, mode, cover,
                   case when end_reason_at(lease, caller.now) is null then 'holder' else 'ended' end as kind
            from leases lease
            where project_id = caller.project_id and resource = p_name and holds_slot
              and slot_frees_at(lease, (select res from resources res where project_id = caller.project_id and name = p_name), caller) > caller.now
            union all
            select coalesce(lease_id, seat_id), place, agent_id, mode, cover, 'waiter'
            from tickets_in_turn where place < (select max(place) from shown))
        select json_build_object(
                   'waiter_id', waiter_id, 'agent_id', agent_id, 'queued_at', queued_at, 'priority', priority_at(place),
                   'supersede', supersede, 'mode', mode, 'paths', paths, 'run_id', run_id, 'metadata', metadata, 'is_exact', is_exact,
                   'waits_for', array(
                       select json_build_object('agent_id', other.agent_id, 'kind', other.kind) from others other
                       where other.place < waiter.place
                         and case when is_exact then is_in_the_way(other.cover, other.mode, waiter.cover, waiter.mode)
                                  else other.id = waiter.waits_for end
                       limit 6)),
               place::text
        from (select *, cover is null or rank * (select coalesce(sum(pg_column_size(cover)), 0) from others) <= 3000000 as is_exact
              from shown) waiter
        order by waiter.place;
    return page_json('waiters', v_rows, 100, table_bytes() / 2);
end $$;
