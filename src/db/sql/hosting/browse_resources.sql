-- One page of the dashboard's list. Each page looks through a bounded number of names. `p_pattern`
-- stands in for a search with letters beyond ASCII, whose case the database may not know.
create function browse_resources(
    p_project uuid, p_search text, p_view text, p_after text, p_limit integer, p_pattern text default null
) returns json
language plpgsql as $$
declare
    caller standing := read_standing(p_project, null);
    v_search text := lower(p_search collate "C");
    -- A name that has failed once costs a look at its history.
    v_most integer := case when p_view = 'failed' then 5000 else 200000 end;
    v_names text[];
    v_stopped_at text;
    v_rows refcursor;
    v_page page;
begin
    select array_agg(name order by name) filter (where matches), min(name) filter (where seen = v_most)
    into v_names, v_stopped_at
    from (
        select * from (
            select name, row_number() over (rows unbounded preceding) as seen,
                   case when p_pattern is null then strpos(lower(name), v_search collate "C") > 0
                        else name ~ (p_pattern collate "C") end
                   and (p_view <> 'failed' or last_outcome_is_failed(caller, name)) as matches
            from (
                (select name from resources
                 where p_view = 'all' and project_id = p_project and name > p_after order by name limit v_most)
                union all
                (select distinct on (resource) resource from leases
                 where p_view = 'held' and project_id = p_project and resource > p_after
                   and holds_slot and end_reason is null and expires_at > caller.now order by resource limit v_most)
                union all
                (select distinct on (resource) resource from present_tickets
                 where p_view = 'queued' and project_id = p_project and resource > p_after
                 order by resource limit v_most)
                union all
                (select name from resources
                 where p_view = 'failed' and project_id = p_project and name > p_after
                   and last_failed_token is not null order by name limit v_most)
                union all
                (select resource from expectations
                 where p_view = 'overdue' and project_id = p_project and resource > p_after
                   and unindexed(due_at <= caller.now) order by resource limit v_most)) candidates) looked_at
        where matches or seen = v_most limit p_limit + 1) page;
    open v_rows for select resource_row_json(caller, name), name from unnest(v_names) name;
    v_page := take_page(v_rows, p_limit, page_bytes());
    return json_build_object(
        'now', caller.now,
        'pause', pause_json(project_pause(caller)),
        'rows', v_page.entries,
        'next_cursor', cursor_at(coalesce(v_page.cut_after, v_stopped_at)),
        -- Counted only so far, which keeps the page quick.
        'live_leases', (select count(*) from (
            select from leases where project_id = p_project and holds_slot and end_reason is null
              and expires_at > caller.now order by resource, slot limit 10001) live),
        'waiters', (select count(*) from (
            select distinct on (resource, place) place from present_tickets where project_id = p_project
            order by resource, place limit 10001) waiting));
end $$;

-- Whether the lease that a status shows as `last` failed.
create function last_outcome_is_failed(caller standing, p_name text) returns boolean
language plpgsql stable as $$
begin
    return coalesce((select outcome = 'failed' from leases lease
                     where project_id = caller.project_id and resource = p_name and token > 0 -- for leases_history
                       and end_reason_at(lease, caller.now) is not null order by token desc limit 1), false);
end $$;

create function resource_row_json(caller standing, p_name text) returns json
language plpgsql stable as $$
begin
    return json_build_object(
        'status', status_json(caller, p_name, 3),
        'last_granted_at', (select granted_at from leases
                            where project_id = caller.project_id and resource = p_name and token > 0 -- for leases_history
                            order by token desc limit 1),
        'last_stale_at', (select last_stale_at from resources where project_id = caller.project_id and name = p_name));
end $$;
