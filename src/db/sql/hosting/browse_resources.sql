-- One page of the dashboard's list: the names that are in any of `p_sets`, and match the search.
create function browse_resources(p_project uuid, p_search text, p_pattern text, p_sets text[], p_after text, p_limit integer)
returns json
language plpgsql @entry_point@ as $$
declare
    caller standing := read_standing(p_project, null);
    v_names text[];
    v_stopped_at text;
    v_rows refcursor;
    v_page page;
begin
    with found as materialized (
        select found.* from unnest(p_sets) one, find_names(caller, one, p_search, p_pattern, p_after, p_limit + 1) found)
    select array(select distinct unnest(names) collate "C" from found order by 1), min(stopped_at collate "C")
    into v_names, v_stopped_at from found;
    open v_rows for
        select resource_row_json(caller, name), name from unnest(v_names) name where (name collate "C" > v_stopped_at) is not true;
    v_page := take_page(v_rows, p_limit, page_bytes());
    return json_build_object(
        'now', caller.now,
        'pause', pause_json(project_pause(caller)),
        'rows', v_page.entries,
        'next_cursor', cursor_at(coalesce(v_page.cut_after, v_stopped_at)),
        -- The counts stop at 10,001, which keeps the page quick.
        'live_leases', (select count(*) from (
            select from leases where project_id = p_project and holds_slot and end_reason is null
              and expires_at > caller.now order by resource, slot limit 10001) live),
        'waiters', (select count(*) from (
            select distinct on (resource, place) place from present_tickets where project_id = p_project
            order by resource, place limit 10001) waiting));
end $$;

-- The first matching names of one set. It looks at no more than most_searched() names, and sets
-- `stopped_at` if it reaches that limit.
create function find_names(
    caller standing, p_set text, p_search text, p_pattern text, p_after text, p_limit integer, out names text[], out stopped_at text
)
language plpgsql stable as $$
declare
    v_project uuid := caller.project_id;
    v_now timestamptz := caller.now;
begin
    select array_agg(name) filter (where matches), min(name) filter (where seen = most_searched()) into names, stopped_at
    from (
        select * from (
            select name, row_number() over (rows unbounded preceding) as seen, matches_search(name, p_search, p_pattern) as matches
            from (
                (select name from resources
                 where p_set = 'all' and project_id = v_project and name > p_after order by name limit most_searched())
                union all
                (select distinct on (resource) resource from leases
                 where p_set in ('held', 'expired') and project_id = v_project and resource > p_after
                   and holds_slot and end_reason is null and (expires_at > v_now) = (p_set = 'held')
                 order by resource limit most_searched())
                union all
                (select distinct on (resource) resource from present_tickets
                 where p_set = 'queued' and project_id = v_project and resource > p_after order by resource limit most_searched())
                union all
                (select distinct on (resource) resource from failures
                 where p_set = 'failed' and project_id = v_project and resource > p_after order by resource limit most_searched())
                union all
                (select name from resources res
                 where p_set = 'frozen' and project_id = v_project and name > p_after and has_rules(res)
                   and unindexed(is_frozen(res)) order by name limit most_searched())
                union all
                (select resource from expectations
                 where p_set = 'overdue' and project_id = v_project and resource > p_after
                   and unindexed(due_at <= v_now) order by resource limit most_searched())) candidates) looked_at
        where matches or seen = most_searched() limit p_limit) page;
end $$;

create function most_searched() returns integer
language sql immutable as $$ select 200000 $$;

-- `p_search` is in lower case. A search with letters beyond ASCII uses the regular expression `p_pattern` instead,
-- since the database may not know their case.
create function matches_search(p_text text, p_search text, p_pattern text) returns boolean
language sql immutable as $$
    select case when p_pattern is null then strpos(lower(p_text collate "C"), p_search collate "C") > 0
                else p_text ~ (p_pattern collate "C") end
$$;

create function resource_row_json(caller standing, p_name text) returns json
language plpgsql stable as $$
begin
    return json_build_object(
        'status', status_json(caller, p_name, 3),
        'failures', failures_json(caller, p_name),
        'due_at', (select due_at from expectations where project_id = caller.project_id and resource = p_name),
        'last_run', (select run_state(caller, lease) from leases lease
                     where project_id = caller.project_id and resource = p_name and token > 0 -- for leases_history
                       and end_reason_at(lease, caller.now) is not null order by token desc limit 1),
        'last_granted_at', (select granted_at from leases
                            where project_id = caller.project_id and resource = p_name and token > 0
                            order by token desc limit 1),
        'last_stale_at', (select last_stale_at from resources where project_id = caller.project_id and name = p_name));
end $$;

-- The number of a name's failed runs, up to 101, and the latest three of those.
create function failures_json(caller standing, p_name text) returns json
language plpgsql stable as $$
declare
    v_tokens bigint[] := array(select token from open_failures(caller, p_name, null, 101) order by token desc);
begin
    return json_build_object('count', cardinality(v_tokens), 'latest', array(
        select attempt_json(caller, lease_with_token(caller, p_name, token)) from unnest(v_tokens[:3]) token));
end $$;
