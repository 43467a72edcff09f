-- Runs that failed or died. A failure stays open until a later lease of its run is released without failing, until it
-- is dismissed, or until its lease leaves the history. Each function that writes needs the resource's lock.

create function record_failure(lease leases) returns void
language plpgsql as $$
begin
    insert into failures
    values (lease.project_id, lease.resource, coalesce(lease.run_id, ''), lease.token, coalesce(lease.ended_at, lease.expires_at))
    on conflict (project_id, resource, run_id) do update set token = excluded.token, ended_at = excluded.ended_at
    where failures.token < excluded.token;
    update resources set last_failed_token = greatest(last_failed_token, lease.token)
    where project_id = lease.project_id and name = lease.resource;
end $$;

-- Closes the earlier failure of a run whose lease has just been released. Callers skip it unless the resource's
-- last_failed_token is set.
create function resolve_failure(p_project uuid, p_lease uuid) returns void
language plpgsql as $$
declare
    lease leases;
begin
    select * into lease from leases where project_id = p_project and id = p_lease;
    delete from failures
    where project_id = p_project and resource = lease.resource and run_id = coalesce(lease.run_id, '') and token < lease.token;
    if (select true from failures where project_id = p_project and resource = lease.resource limit 1) is null then
        update resources set last_failed_token = null where project_id = p_project and name = lease.resource;
    end if;
end $$;

-- A name's failures with run ids below `p_before`, in descending order. It includes expiries that are not recorded yet.
create function open_failures(caller standing, p_name text, p_before text, p_limit integer)
returns table (run_id text, token bigint)
language sql stable as $$
    select distinct on (run_id) run_id, token from (
        (select run_id, token from failures
         where project_id = caller.project_id and resource = p_name and run_id < coalesce(p_before, prefix_end(''))
         order by run_id desc limit p_limit)
        union all
        select coalesce(run_id, ''), token from leases
        where project_id = caller.project_id and resource = p_name and holds_slot and end_reason is null
          and expires_at <= caller.now and (coalesce(run_id, '') >= p_before) is not true) failed
    order by run_id desc, token desc limit p_limit
$$;

-- The lease with which a run has failed. A row of nulls if it has not.
create function find_failure(caller standing, p_name text, p_run_id text) returns leases
language plpgsql stable as $$
begin
    return lease_with_token(caller, p_name, (
        select token from open_failures(caller, p_name, coalesce(p_run_id, '') || chr(1), 1) where run_id = coalesce(p_run_id, '')));
end $$;

create function lease_with_token(caller standing, p_name text, p_token bigint) returns leases
language plpgsql stable as $$
declare
    lease leases;
begin
    select * into lease from leases where project_id = caller.project_id and resource = p_name and token = p_token;
    return lease;
end $$;

-- Forgets the failures of the runs whose ids are in this range.
create function dismiss_runs(call call, res resources, caller standing, p_first text, p_last text) returns void
language plpgsql as $$
declare
    v_runs integer;
begin
    perform settle(res, caller);
    delete from failures where project_id = res.project_id and resource = res.name and run_id between p_first and p_last;
    get diagnostics v_runs = row_count;
    if v_runs > 0 then
        perform audit(res.project_id, actor_of(call), 'failure.dismiss', res.name,
                      jsonb_build_object('runs', v_runs, 'run_id', case when p_first = p_last then nullif(p_first, '') end));
    end if;
end $$;
