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
