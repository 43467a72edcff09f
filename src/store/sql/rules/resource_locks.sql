-- Locks a resource's row, making it if need be. Loops because a sweep can delete it meanwhile.
create function lock_resource(p_project uuid, p_name text) returns resources
language plpgsql as $$
declare
    r resources;
begin
    for attempt in 1..100 loop
        select * into r from resources where project_id = p_project and name = p_name for update;
        if not found then
            insert into resources (project_id, name, kept_from) values (p_project, p_name, clock())
            on conflict do nothing returning * into r;
        end if;
        if found then
            return r;
        end if;
    end loop;
    raise exception 'a resource was swept 100 times during one call';
end $$;

-- Null if the name is unknown.
create function lock_known_resource(p_project uuid, p_name text) returns resources
language plpgsql as $$
declare
    r resources;
begin
    select * into r from resources where project_id = p_project and name = p_name for update;
    return r;
end $$;

create function has_policy(r resources) returns boolean
language sql immutable as $$
    select coalesce(r.pinned_capacity, r.max_hold_seconds, r.lock_delay_seconds) is not null
$$;

-- Undoes lock_resource for a refused call, so that refusals store nothing.
create function discard_if_unused(r resources) returns void
language plpgsql as $$
begin
    if r.last_token = 0 and not has_policy(r) and r.queued_until is null then
        delete from resources where project_id = r.project_id and name = r.name;
    end if;
end $$;

-- The opening of every call that names a lease. Unless `refusal` is set, the lease's resource is
-- locked and the caller may act on it. The row lock also writes WAL, so that the commit waits for a
-- synchronous standby: no reply then rests on an earlier commit that the standby lacks.
create function open_lease(
    p_project uuid, p_key uuid, p_lease uuid,
    out s standing, out r resources, out l leases, out refusal reply
)
language plpgsql as $$
begin
    select * into r from resources
    where project_id = p_project
      and name = (select resource from leases where project_id = p_project and id = p_lease)
    for update;
    s := read_standing(p_project, p_key);
    if s.refusal is not null then
        refusal := refuse_caller(s);
        return;
    end if;
    select * into l from leases where project_id = p_project and id = p_lease;
    if not found or r.name is null then
        refusal := refuse(s, 'NOT_FOUND', 'this project has no such lease; check the lease_id and the key');
    elsif not starts_with(r.name, s.prefix) then
        refusal := refuse(s, 'FORBIDDEN', 'the lease is outside this key''s prefix; use a key that covers it');
    end if;
end $$;
