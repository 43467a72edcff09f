-- Shared leases and leases on paths. Each has a cover: the names at and below its paths. Any other
-- lease or ticket has none, and conflicts with everything.

-- The most holders with a cover that one resource can have. The same limit applies to waiters with a cover.
create function most_covers() returns integer
language sql immutable as $$ select 1000 $$;

-- '0' is the character after '/'.
create function range_of(p_path text) returns path_range
language sql immutable as $$
    select case when p_path = '.' then path_range(null, null) else path_range(p_path || '/', p_path || '0') end
$$;

-- With no paths, the whole tree.
create function cover_of(p_paths text[]) returns path_multirange
language plpgsql immutable as $$
begin
    return (select range_agg(range_of(path)) from unnest(coalesce(p_paths, '{.}')) path);
end $$;

create function is_in_the_way(p_cover path_multirange, p_mode text, p_asked path_multirange, p_asked_mode text)
returns boolean
language sql immutable as $$
    select (p_mode = 'shared' and p_asked_mode = 'shared') is not true
           and (p_cover is null or p_asked is null or p_cover && p_asked)
$$;

-- Compares a request's paths with those of the holders and the waiters. This can take a large part of a second, so it
-- runs before the resource is locked, and no renewal waits for it. A cover never changes, so the result is still true
-- under the lock. Leases and waiters that arrive meanwhile are compared under the lock.
create function compare_paths(call call, request acquire_request) returns asked_cover
language plpgsql stable as $$
declare
    v_cover path_multirange := cover_of(request.paths);
    -- The range from the first path to the last. It rules out most covers with one comparison.
    v_span path_range := range_merge(v_cover);
begin
    if (read_standing(call)).refusal is not null then
        return (v_cover, request.mode, '{}'::uuid[]);
    end if;
    return (v_cover, request.mode, array(
        select id from (
            select id, cover, mode from leases where project_id = call.project_id and resource = request.resource and holds_slot
            union all
            select seat_id, cover, mode from tickets where project_id = call.project_id and resource = request.resource) other
        where case when cover && v_span then not is_in_the_way(cover, mode, v_cover, request.mode) else cover is not null end));
end $$;

-- A lease with a cover has a slot of its own in the table. Users are shown 0, since slots matter only for semaphores.
create function shown_slot(p_slot integer, p_cover path_multirange) returns integer
language sql immutable as $$ select case when p_cover is null then p_slot else 0 end $$;

create function is_whole_exclusive(p_mode text, p_paths text[]) returns boolean
language sql immutable as $$ select p_mode = 'exclusive' and coalesce('.' = any (p_paths), true) $$;

-- Of the leases in a request's way, the one whose slot is free last.
create function last_lease_in_the_way(res resources, caller standing, p_asked asked_cover, out id uuid, out frees_at timestamptz)
language plpgsql stable as $$
begin
    -- Sorting first lets the comparison stop at the first lease that is in the way.
    select held.id, held.frees_at into id, frees_at from (
        select lease.id, cover, mode, slot_frees_at(lease, res, caller) as frees_at from leases lease
        where project_id = res.project_id and resource = res.name and holds_slot
          and lease.id not in (select unnest(p_asked.clear_of))
        order by 4 desc offset 0) held
    where held.frees_at > caller.now and is_in_the_way(cover, mode, p_asked.cover, p_asked.mode)
    order by held.frees_at desc limit 1;
end $$;

-- Whether a waiter is between two of its requests. The waiters behind it keep waiting for it. Otherwise each such gap
-- would admit all the readers that are queued behind a writer.
create function is_returning(p_returns_by timestamptz) returns boolean
language sql as $$ select p_returns_by is not null and lies_ahead(p_returns_by, '2 seconds') $$;

-- The id of something that must go before a caller at this place is granted:
-- the nearest waiter in its way, or else a lease. Null if there is nothing.
create function find_obstacle(res resources, caller standing, p_asked asked_cover, p_place bigint, p_waits boolean) returns uuid
language plpgsql stable as $$
declare
    v_waiter uuid;
begin
    if has_queue(res) then
        select coalesce(lease_id, seat_id) into v_waiter from tickets
        where project_id = res.project_id and resource = res.name and place < p_place
          and case when seat_id not in (select unnest(p_asked.clear_of))
                    and (is_present(present_until, node_id, (select live_nodes())) or (p_waits and is_returning(returns_by)))
                   then is_in_the_way(cover, mode, p_asked.cover, p_asked.mode) end
        order by place desc limit 1;
    end if;
    return coalesce(v_waiter, (last_lease_in_the_way(res, caller, p_asked)).id);
end $$;

create function has_path_waiters(res resources) returns boolean
language sql as $$ select coalesce(res.paths_queued_until > clock_timestamp(), false) $$;

create function count_path_waiters(res resources) returns integer
language sql stable as $$
    select count(distinct place)::integer from present_tickets
    where project_id = res.project_id and resource = res.name and cover is not null
$$;

-- The waiters whose recorded obstacle has gone. It compares no paths: a waiter that has a second
-- obstacle finds it in its next attempt.
create function unblocked_waiters(res resources, caller standing, slots occupancy) returns uuid[]
language plpgsql stable as $$
begin
    if slots.taken >= most_covers() or is_paused(slots.pause) or is_frozen(res) then
        return '{}';
    end if;
    return array(
        with waiting as materialized (
            select seat_id, coalesce(lease_id, seat_id) as id, place, waits_for,
                   cover is not null and returns_by is null as may_be_due
            from tickets where project_id = res.project_id and resource = res.name
              and (is_present(present_until, node_id, (select live_nodes())) or is_returning(returns_by)))
        select seat_id from waiting
        where may_be_due and (waits_for is null or waits_for not in (
            select id from waiting
            union all
            select id from leases lease
            where project_id = res.project_id and resource = res.name and holds_slot
              and slot_frees_at(lease, res, caller) > caller.now))
        order by place limit most_covers() - slots.taken);
end $$;

create function refuse_semaphore(res resources, caller standing) returns reply
language sql as $$
    select refuse_with(caller, json_build_object(
        'status', 'CAPACITY_CONFLICT', 'resource', res.name, 'capacity', coalesce(res.pinned_capacity, res.capacity),
        'message', case when res.pinned_capacity is null
            then 'the resource is in use as a semaphore, which has no paths or shared leases; wait until it is idle'
            else 'a policy pins the capacity, so the resource has no paths or shared leases; '
                 'use another name, or have an admin change the policy' end))
$$;
