-- A ticket's times follow timers on the nodes, so the queue reads clock_timestamp() and not clock(). Safety does not
-- depend on the queue: it only chooses among callers for whom there is room.

create function has_queue(res resources) returns boolean
language sql as $$ select coalesce(res.queued_until > clock_timestamp(), false) $$;

-- No ticket is written to last longer than this. A time that is further ahead was written while the
-- clock was ahead, and counts as past.
create function longest_kept() returns interval
language sql immutable as $$ select interval '80 seconds' $$;

create function lies_ahead(p_time timestamptz, p_within interval default longest_kept()) returns boolean
language sql as $$ select p_time > clock_timestamp() and p_time <= clock_timestamp() + p_within $$;

create function live_nodes() returns uuid[]
language plpgsql stable as $$
begin
    return array(select id from nodes where lies_ahead(alive_until, '5 seconds'));
end $$;

create function is_present(p_present_until timestamptz, p_node uuid, p_live_nodes uuid[]) returns boolean
language sql as $$ select lies_ahead(p_present_until) and p_node = any (p_live_nodes) $$;

create view present_tickets as
select * from tickets where is_present(present_until, node_id, (select live_nodes()));

-- Each priority has a range of places, and a higher priority's range is lower. So an order by place
-- is by priority, and then by arrival. A null priority is 0.
create function first_place(p_priority integer) returns bigint
language sql immutable as $$ select (-coalesce(p_priority, 0)::bigint << 40) + 1 $$;

-- A place behind all tickets of this priority. No ticket has it, so it is used for a caller that is not queued.
create function last_place(p_priority integer) returns bigint
language sql immutable as $$ select first_place(coalesce(p_priority, 0) - 1) - 2 $$;

create function priority_at(p_place bigint) returns integer
language sql immutable as $$ select -(p_place >> 40)::integer $$;

-- The place of dismissed waiters, which is lower than all other places. See dismiss_waiters().
create function dismissed_place() returns bigint
language sql immutable as $$ select first_place(101) $$;

-- The first places whose waiters are present: one for each free slot, and at least one.
create function queue_head(res resources, slots occupancy) returns bigint[]
language plpgsql stable as $$
begin
    if not has_queue(res) then
        return '{}';
    end if;
    return array(select distinct on (place) place from present_tickets
                 where project_id = res.project_id and resource = res.name
                 order by place limit greatest(slots.free, 1));
end $$;

-- Whether a caller at this place can have a slot without overtaking anyone. A null place is behind all waiters.
create function has_turn(slots occupancy, p_head bigint[], p_place bigint default null) returns boolean
language sql immutable as $$
    select slots.free > 0 and (cardinality(p_head) < slots.free or coalesce(p_place <= p_head[slots.free], false))
$$;

-- Calls with the same claim, from one key or its rotations, share a place. Null for a call that cannot have a place.
-- The hash includes the project and the resource, so a search for a claim needs no other column.
create function claim_of(call call, p_resource text, p_request_id text) returns bytea
language sql stable as $$ select hash_claim(call.project_id, p_resource, id_in_queue(call, p_request_id)) $$;

create function id_in_queue(call call, p_request_id text) returns text
language sql stable as $$ select coalesce(p_request_id, call.seat_id::text) $$;

create function hash_claim(p_project uuid, p_resource text, p_id text) returns bytea
language sql stable as $$ select sha256(convert_to(p_project::text || p_resource || chr(10) || p_id, 'UTF8')) $$;

create function shares_place(p_claim bytea, p_key_family uuid, call call, p_resource text, p_request_id text) returns boolean
language sql stable as $$ select p_claim = claim_of(call, p_resource, p_request_id) and is_callers(p_key_family, call) $$;

-- A call that does not wait has no seat. If it keeps its request_id's place, its ticket uses the
-- new lease's id instead.
create function seat_of(call call) returns uuid
language sql immutable as $$ select coalesce(call.seat_id, call.new_lease_ids[1]) $$;

-- The place that the caller already has, if any. A repeat with a different priority has none, and queues again.
create function held_place(call call, request acquire_request) returns bigint
language plpgsql as $$
begin
    return (select min(place) from (
        select place from tickets
        where shares_place(claim, key_family, call, request.resource, request.request_id)
          and (seat_id = seat_of(call) or lies_ahead(kept_until)) and priority_at(place) = coalesce(request.priority, 0)
        offset 0) own); -- offset 0 keeps min() from walking every queue by place
end $$;

create function queued_before(call call, request acquire_request, p_time timestamptz) returns boolean
language sql stable as $$
    select exists (select from tickets
                   where shares_place(claim, key_family, call, request.resource, request.request_id) and queued_at < p_time)
$$;

-- The number of places ahead of `p_place`. After the first thousand tickets it only estimates. Every waiter asks once a
-- minute, under the resource's lock, so exact counts would take a long queue more than a minute.
create function places_before(res resources, p_place bigint) returns integer
language sql as $$
    select (count(distinct place) + case when count(*) = 1000 then places_between(res, max(place), p_place) else 0 end)::integer
    from (select place from tickets
          where project_id = res.project_id and resource = res.name and place > dismissed_place() and place < p_place
            and lies_ahead(kept_until)
          order by place limit 1000) first
$$;

-- An upper bound on the number of held places in this range. It reads only the first and the last
-- ticket of each priority.
create function places_between(res resources, p_after bigint, p_before bigint) returns bigint
language plpgsql stable as $$
declare
    v_count bigint := 0;
    v_first bigint;
    v_last bigint := p_after;
begin
    loop
        select place into v_first from tickets
        where project_id = res.project_id and resource = res.name and place > v_last and place < p_before order by place limit 1;
        exit when not found;
        select place into v_last from tickets
        where project_id = res.project_id and resource = res.name and place < least(p_before, last_place(priority_at(v_first)))
        order by place desc limit 1;
        v_count := v_count + v_last - v_first + 1;
    end loop;
    return v_count;
end $$;

-- The place behind all waiters of this priority. Null if the queue is full.
create function next_place(res resources, p_priority integer) returns bigint
language plpgsql as $$
declare
    v_first bigint;
    v_last bigint;
begin
    select (select place from tickets where project_id = res.project_id and resource = res.name order by place limit 1),
           (select place from tickets where project_id = res.project_id and resource = res.name order by place desc limit 1)
    into v_first, v_last;
    -- Each of the three counts is slower and more exact than the one before.
    if v_last - v_first + 1 >= 10000 and places_between(res, dismissed_place(), v_last + 1) >= 10000 then
        if (select count(distinct place) from present_tickets
            where project_id = res.project_id and resource = res.name) >= 10000 then
            return null;
        end if;
    end if;
    if v_last > last_place(p_priority) then
        select place into v_last from tickets
        where project_id = res.project_id and resource = res.name and place < last_place(p_priority) order by place desc limit 1;
    end if;
    return greatest(first_place(p_priority), v_last + 1);
end $$;

-- Writes a call's ticket. It replaces the call's earlier ticket, and the tickets of absent calls with the same claim.
-- If the call has no time left to wait, the ticket only keeps its place.
create function write_ticket(
    call call, request acquire_request, res resources, p_place bigint, p_cover path_multirange, p_obstacle uuid
) returns void
language plpgsql as $$
declare
    v_seat uuid := seat_of(call);
    v_waiter uuid;
    v_wait_ms integer := coalesce(call.wait_ms, 0);
    v_now timestamptz := clock_timestamp();
    -- The margin covers the call's last attempt, which is sent when its wait is over.
    v_present_until timestamptz := case when v_wait_ms = 0 then '-infinity'
        else v_now + v_wait_ms * interval '1 millisecond' + interval '3 seconds' end;
    v_kept_until timestamptz := greatest(v_present_until, v_now) + interval '10 seconds';
begin
    with replaced as (
        delete from tickets
        where shares_place(claim, key_family, call, res.name, request.request_id)
          and (seat_id = v_seat or not lies_ahead(present_until))
        returning queued_at, place)
    select coalesce(min(queued_at) filter (where place = p_place), v_now),
           coalesce((select waiter_id from tickets where shares_place(claim, key_family, call, res.name, request.request_id) limit 1),
                    gen_random_uuid())
    into v_now, v_waiter from replaced;
    insert into tickets (project_id, resource, place, seat_id, waiter_id, claim, request_id, key_family, node_id,
                         agent_id, metadata, unless_completed, run_id, supersede,
                         lease_id, mode, paths, cover, waits_for, returns_by, queued_at, present_until, kept_until)
    values (res.project_id, res.name, p_place, v_seat, v_waiter, claim_of(call, res.name, request.request_id),
            id_in_queue(call, request.request_id), call.key_family, call.node_id,
            request.agent_id, request.metadata::json, request.unless_completed, request.run_id, request.supersede,
            call.new_lease_ids[1], request.mode, request.paths, p_cover, p_obstacle,
            case when v_wait_ms = 0 then clock_timestamp() + interval '2 seconds' end, v_now, v_present_until, v_kept_until);
    -- Because of the extra second, most tickets of a busy queue can skip this write.
    if (case when p_cover is null then res.queued_until else res.paths_queued_until end >= v_kept_until) is not true then
        update resources
        set queued_until = greatest(queued_until, v_kept_until + interval '1 second'),
            paths_queued_until = case when p_cover is null then paths_queued_until
                                      else v_kept_until + interval '1 second' end
        where project_id = res.project_id and name = res.name;
    end if;
end $$;

-- Gives up the place of a call that has been decided. Copies of the request that shared the place
-- are woken to get the same answer.
create function vacate_place(call call, request acquire_request) returns void
language plpgsql as $$
declare
    v_vacated record;
begin
    for v_vacated in
        delete from tickets where shares_place(claim, key_family, call, request.resource, request.request_id)
        returning seat_id, present_until
    loop
        if v_vacated.seat_id <> seat_of(call) and lies_ahead(v_vacated.present_until) then
            perform notify_nodes(lock_known_resource(call.project_id, request.resource), array[v_vacated.seat_id], false);
        end if;
    end loop;
end $$;

-- Takes one waiter, or all waiters with a lower `supersede` number, out of the queue, and wakes them to be refused.
-- Their tickets move to dismissed_place(), where the poll finds them if the notification is lost.
create function dismiss_waiters(res resources, caller standing, p_waiter uuid default null, p_below bigint default null)
returns void
language plpgsql as $$
declare
    v_seats uuid[];
begin
    with dismissed as (
        update tickets
        set place = dismissed_place(), present_until = '-infinity', returns_by = null, kept_until = clock_timestamp() + interval '10 seconds'
        where project_id = res.project_id and resource = res.name and place > dismissed_place()
          and (waiter_id = p_waiter or (supersede < p_below and lies_ahead(present_until)))
        returning seat_id)
    select array_agg(seat_id) into v_seats from dismissed;
    if v_seats is not null then
        perform notify_nodes(res, v_seats, false), wake(res, caller);
    end if;
end $$;
