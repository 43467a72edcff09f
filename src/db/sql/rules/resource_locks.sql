-- Locks a resource's row, making it if need be. Loops because a sweep can delete it meanwhile.
create function lock_resource(p_project uuid, p_name text) returns resources
language plpgsql as $$
declare
    res resources;
begin
    for attempt in 1..100 loop
        select * into res from resources where project_id = p_project and name = p_name for update;
        if not found then
            insert into resources (project_id, name, kept_from) values (p_project, p_name, clock())
            on conflict do nothing returning * into res;
        end if;
        if found then
            return res;
        end if;
    end loop;
    raise exception 'a resource was swept 100 times during one call';
end $$;

-- Locks the rows in the order of their names, making those that are missing. Returns them in the order given.
create function lock_resources(p_project uuid, p_names text[]) returns resources[]
language plpgsql as $$
begin
    insert into resources (project_id, name, kept_from)
    select p_project, name, clock() from unnest(p_names) name order by name collate "C"
    on conflict (project_id, name) do update set kept_from = excluded.kept_from where false;
    return array(select (select locked from resources locked where project_id = p_project and name = asked) from unnest(p_names) asked);
end $$;

-- Null if the name is unknown.
create function lock_known_resource(p_project uuid, p_name text) returns resources
language plpgsql as $$
declare
    res resources;
begin
    select * into res from resources where project_id = p_project and name = p_name for update;
    return res;
end $$;

-- Whether a policy or a freeze affects grants. An expectation does not. A partial index has the same condition.
create function has_rules(res resources) returns boolean
language sql immutable as $$
    select coalesce(res.pinned_capacity, res.max_hold_seconds, res.lock_delay_seconds) is not null or res.frozen is not null
$$;

create function expected_every(p_project uuid, p_name text) returns integer
language plpgsql stable as $$
begin
    return (select every_seconds from expectations where project_id = p_project and resource = p_name);
end $$;

-- A resource with a freeze, or any field of a policy, is kept until that is removed.
create function is_kept(res resources) returns boolean
language sql stable as $$ select has_rules(res) or expected_every(res.project_id, res.name) is not null $$;

-- Undoes lock_resource for a refused call, so that refusals store nothing.
create function discard_if_unused(res resources) returns void
language plpgsql as $$
begin
    if res.last_token = 0 and res.queued_until is null and not is_kept(res) then
        delete from resources where project_id = res.project_id and name = res.name;
    end if;
end $$;

-- The first step of every call that names a lease. Unless `refusal` is set, the lease's resource is locked and the
-- caller may act on it. The row lock also counts as a write, so the reply waits for a durable commit of its own, and
-- never depends on an earlier commit that could still be lost.
create function open_lease(call call, p_lease uuid, out caller standing, out res resources, out lease leases, out refusal reply)
language plpgsql as $$
begin
    select * into res from resources
    where project_id = call.project_id
      and name = (select resource from leases where project_id = call.project_id and id = p_lease)
    for update;
    caller := read_standing(call);
    if caller.refusal is not null then
        refusal := refuse_caller(caller);
        return;
    end if;
    select * into lease from leases where project_id = call.project_id and id = p_lease;
    if not found or res.name is null then
        refusal := refuse(caller, 'NOT_FOUND', lease_refusal_message('NOT_FOUND'));
    elsif not starts_with(res.name, caller.prefix) then
        refusal := refuse(caller, 'FORBIDDEN', lease_refusal_message('FORBIDDEN'));
    end if;
end $$;

create function lease_refusal_message(p_status text) returns text
language sql immutable as $$
    select case p_status
        when 'NOT_FOUND' then 'this project has no such lease; check the lease_id and the key'
        when 'FORBIDDEN' then 'the lease is outside this key''s prefix; use a key that covers it'
        when 'UNAVAILABLE' then 'another call had its resource locked, so nothing was done to it; send it alone' end
$$;

-- Locks each lease's resource, and returns the resources in the order of the lease ids. An element is null if there is
-- no such lease, or another call has the lock. It never waits, so it cannot deadlock.
create function lock_resources_of(p_project uuid, p_leases uuid[]) returns resources[]
language plpgsql as $$
begin
    return array(
        select (select res from resources res
                where project_id = p_project
                  and name = (select resource from leases where project_id = p_project and id = asked.id)
                for update skip locked)
        from unnest(p_leases) asked (id));
end $$;

-- A row for each id. Unless `refusal` is set, the lease's resource is locked and the caller may act on it.
create function named_leases(p_project uuid, p_prefix text, p_now timestamptz, p_leases uuid[], p_locked resources[])
returns table (rank bigint, lease_id uuid, refusal text, reason text, row_id tid, resource text,
               token bigint, ttl_seconds integer, expires_at timestamptz, hold_limit timestamptz,
               granted_at timestamptz, max_hold_seconds integer, lock_delay_seconds integer, ttls recent_ttls)
language sql stable as $$
    select res.ordinality, p_leases[res.ordinality],
           case when named.resource is null then 'NOT_FOUND'
                when not starts_with(named.resource, p_prefix) then 'FORBIDDEN'
                when res.name is null then 'UNAVAILABLE' end,
           named.reason, named.row_id, named.resource, named.token, named.ttl_seconds, named.expires_at,
           named.granted_at + seconds(res.max_hold_seconds),
           named.granted_at, res.max_hold_seconds, res.lock_delay_seconds, res.ttls
    from unnest(p_locked) with ordinality res
    left join lateral (
        select lease.ctid as row_id, lease.resource, lease.token, lease.ttl_seconds, lease.granted_at, lease.expires_at,
               end_reason_at(lease, p_now) as reason
        from leases lease where lease.project_id = p_project and lease.id = p_leases[res.ordinality] offset 0) named on true
$$;

-- The locked resources that have one of these names, without duplicates.
create function locked_among(p_locked resources[], p_names text[]) returns setof resources
language sql stable as $$
    select distinct on (name) * from unnest(p_locked) where name in (select unnest(p_names))
$$;
