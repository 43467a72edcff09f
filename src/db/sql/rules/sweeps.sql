-- The time and the clock's jumps, for a sweep. No call supplies an expected time, so it comes from
-- the nodes' check-ins.
create function sweep_standing() returns standing
language plpgsql as $$
declare
    sweeper standing;
    v_vouched_at timestamptz;
begin
    select cautious_now('24 hours'), (select max(vouched_at) from nodes), jumped_at, jump
    into sweeper.now, v_vouched_at, sweeper.jumped_at, sweeper.jump from recovery;
    sweeper.clock_lead := clock_lead(sweeper.now, v_vouched_at);
    return sweeper;
end $$;

-- Records the expiries that no call has noticed, which keeps the index of holders small. An index on expiry would slow
-- every renewal, so each batch reads the next 2,000 holders instead.
create function sweep_expiries() returns integer
language plpgsql as $$
declare
    sweeper standing := sweep_standing();
    v_position expiry_sweep := (select expiry_sweep from expiry_sweep);
    v_holder record;
    res resources;
    v_read integer := 0;
    v_settled integer := 0;
begin
    for v_holder in
        select project_id, resource, slot, coalesce(slot_free_at, expires_at) <= sweeper.now as is_due from leases
        where holds_slot
          and (project_id, resource, slot) > (v_position.after_project, v_position.after_resource, v_position.after_slot)
        order by project_id, resource, slot limit 2000
    loop
        v_read := v_read + 1;
        continue when not v_holder.is_due or (res.project_id, res.name) = (v_holder.project_id, v_holder.resource);
        select * into res from resources where project_id = v_holder.project_id and name = v_holder.resource
        for update skip locked;
        continue when not found;
        -- After a jump of the clock, a slot that looks due may have to stay empty.
        if settle(res, sweeper) then
            v_settled := v_settled + 1;
            exit when v_settled = 200;
        end if;
    end loop;
    if v_read = 2000 or v_settled = 200 then
        update expiry_sweep
        set after_project = v_holder.project_id, after_resource = v_holder.resource, after_slot = v_holder.slot;
    else
        update expiry_sweep set after_project = default, after_resource = default, after_slot = default
        where after_resource <> '';
    end if;
    return v_settled;
end $$;

-- A grant's receipt ages from the end of its last lease, and any other receipt from when it was written. While a
-- lease's expiry is not recorded, its receipt stays and is checked again in the next round.
create function sweep_receipts(p_cutoff timestamptz) returns integer
language plpgsql as $$
declare
    v_swept integer;
begin
    with due as materialized (
        select receipt.ctid as row_id, case when receipt.is_grant then (
            select max((select coalesce(lease.ended_at, greatest(lease.expires_at, p_cutoff)) from leases lease
                        where lease.project_id = receipt.project_id and lease.id = granted.id))
            from unnest(receipt.lease_ids) granted (id)) end as needed_from
        from receipts receipt where receipt.kept_from < p_cutoff
        order by receipt.kept_from limit 1000),
    deleted as (
        delete from receipts
        where ctid = any (array(select row_id from due where needed_from is null or needed_from < p_cutoff))),
    postponed as (
        update receipts set kept_from = due.needed_from from due
        where receipts.ctid = due.row_id and due.needed_from >= p_cutoff)
    select count(*) into v_swept from due where needed_from is distinct from p_cutoff;
    return v_swept;
end $$;

-- Deletes leases that ended before the cutoff, and then the resources that have none left.
create function sweep_history(p_cutoff timestamptz) returns integer
language plpgsql as $$
declare
    res resources;
    v_deleted integer;
    v_work integer := 0;
    v_oldest_end timestamptz;
    v_newest_end timestamptz;
    v_emptied resources[] := '{}';
    sweeper standing := sweep_standing();
begin
    for res in
        select * from resources where kept_from < p_cutoff order by kept_from limit 200 for update skip locked
    loop
        -- Otherwise an expired lease that sweep_expiries() has not reached would count as a holder,
        -- and be kept for another period.
        perform settle(res, sweeper);
        -- At most 1,000 leases were live at the cutoff, so the oldest 2,000 include enough to delete.
        with oldest as materialized (
            select ctid as row_id, token, coalesce(ended_at < p_cutoff and not holds_slot, false) as deletable,
                   case when holds_slot then greatest(expires_at, clock()) else ended_at end as ended_at
            from leases where project_id = res.project_id and resource = res.name and token > 0
            order by token limit 2000),
        deleted as (delete from leases where ctid = any (array(select row_id from oldest where deletable))),
        forgotten as (
            delete from incidents
            where project_id = res.project_id and resource = res.name and token <= (select max(token) from oldest where deletable)
              and unindexed(token in (select token from oldest where deletable)))
        select count(*) filter (where deletable), min(ended_at) filter (where not deletable), max(ended_at)
        into v_deleted, v_oldest_end, v_newest_end from oldest;
        delete from failures where project_id = res.project_id and resource = res.name and ended_at < p_cutoff;

        if v_deleted >= 1000 then
            null; -- More may follow, so the resource stays due.
        elsif v_oldest_end is not null then
            -- Put the next visit off a little. Otherwise a busy resource would be due, and be read in full, each time
            -- that one lease ages out.
            update resources
            set kept_from = greatest(v_oldest_end, least(v_newest_end, p_cutoff + (clock() - p_cutoff) / 30))
            where project_id = res.project_id and name = res.name;
        elsif has_queue(res) then
            update resources set kept_from = clock() where project_id = res.project_id and name = res.name;
        else
            v_emptied := v_emptied || res;
        end if;
        v_work := v_work + 1 + v_deleted;
        exit when v_work >= 1000;
    end loop;
    perform forget_resources(v_emptied, sweeper.now);
    return v_work;
end $$;

-- Deletes locked resources that have no leases, unless they have a policy or progress.
create function forget_resources(p_emptied resources[], p_now timestamptz) returns void
language plpgsql as $$
declare
    v_unused resources[] := array(
        select res from unnest(p_emptied) res
        where not is_kept(res)
          and (select true from progress where project_id = res.project_id and resource = res.name limit 1) is null);
    v_floor record;
begin
    delete from resources where ctid = any (array(
        select (select ctid from resources where project_id = res.project_id and name = res.name) from unnest(v_unused) res));
    update resources set kept_from = clock() where ctid = any (array(
        select (select ctid from resources where project_id = res.project_id and name = res.name) from unnest(p_emptied) res));
    -- A deleted name's next token must be higher even if the clock has gone back. Raising the floor rewrites the
    -- project's keys. To do that rarely, the floor goes up to an hour past the token, but not past the clock.
    for v_floor in select project_id, max(last_token) as token from unnest(v_unused) group by 1 loop
        update projects set token_floor = least(v_floor.token + 3600000000, next_token(v_floor.token, p_now, 0))
        where id = v_floor.project_id and token_floor < v_floor.token;
    end loop;
end $$;

-- A row's `used_at` can be up to a day before its last use, so rows are kept a day longer.
create function sweep_progress(p_cutoff timestamptz) returns integer
language plpgsql as $$
declare
    v_deleted integer;
begin
    delete from progress where ctid = any (array(
        select ctid from progress where used_at < p_cutoff - interval '24 hours'
        order by used_at limit 1000 for update skip locked));
    get diagnostics v_deleted = row_count;
    return v_deleted;
end $$;

create function sweep_audit(p_cutoff timestamptz) returns integer
language sql as $$
    with deleted as (
        delete from audit_entries where ctid = any (array(
            select ctid from audit_entries where at < p_cutoff order by at limit 1000 for update skip locked))
        returning true)
    select count(*)::integer from deleted
$$;

-- Deletes old heartbeats and tickets, and those that were written while the clock was ahead.
create function sweep_queues() returns integer
language plpgsql as $$
declare
    v_ahead timestamptz := clock_timestamp() + longest_kept();
    v_behind timestamptz := clock_timestamp() - (clock() - cautious_now(longest_kept()));
    v_deleted integer;
begin
    delete from nodes where alive_until not between v_behind - interval '1 minute' and v_ahead;
    delete from tickets where ctid = any (array(
        select ctid from tickets where kept_until not between v_behind - interval '5 seconds' and v_ahead -- see keep_places()
        limit 1000 for update skip locked));
    get diagnostics v_deleted = row_count;
    return v_deleted;
end $$;

-- Removes the rows of deleted projects. A project's own row goes last.
create function sweep_deleted_projects() returns integer
language plpgsql as $$
declare
    -- The minute lets calls that had already read the project finish.
    v_cutoff timestamptz := uptime_ago('1 minute');
    v_project uuid;
    v_table text;
    v_deleted integer;
    v_work integer := 0;
begin
    for v_project in select id from projects where deleted_at < v_cutoff order by deleted_at limit 100 loop
        foreach v_table in array
            array['tickets', 'receipts', 'progress', 'failures', 'incidents', 'incident_counts', 'expectations', 'leases',
                  'resources', 'usage', 'usage_breakdown', 'audit_entries', 'project_ttls', 'remembered_ttls']
        loop
            execute format('delete from %1$I where ctid = any (array(select ctid from %1$I where project_id = $1 %2$s limit 1000))',
                           v_table, case v_table -- for their partial indexes
                               when 'leases' then 'and token > 0' when 'incidents' then 'and resource > ''''' end)
            using v_project;
            get diagnostics v_deleted = row_count;
            v_work := v_work + v_deleted;
            if v_work >= 1000 then
                return v_work;
            end if;
        end loop;
        delete from projects where id = v_project;
        v_work := v_work + 1;
    end loop;
    return v_work;
end $$;

-- Deletes one batch of expired rows from each of the console's tables. Returns the size of the largest batch.
create function sweep_accounts() returns integer
language plpgsql as $$
declare
    v_now timestamptz := cautious_now('720 hours');
    v_table text;
    v_deleted integer;
    v_most integer := 0;
begin
    foreach v_table in array array['sessions', 'links', 'outbox', 'throttles', 'invitations', 'sent_forms'] loop
        execute format('delete from %1$I where ctid = any (array(
                            select ctid from %1$I where %2$I <= $1 limit 1000 for update skip locked))',
                       v_table, case when v_table = 'throttles' then 'resets_at' else 'expires_at' end)
        using v_now;
        get diagnostics v_deleted = row_count;
        v_most := greatest(v_most, v_deleted);
    end loop;
    -- Mail and readings of Stripe that were scheduled while the clock was ahead become due now.
    v_now := clock();
    update outbox set due_at = v_now where id = any (array(
        select id from outbox where due_at > v_now + interval '1 hour' limit 1000 for update skip locked));
    update stripe_customers set due_at = v_now where id = any (array(
        select id from stripe_customers where due_at > v_now + interval '2 days' limit 1000 for update skip locked));
    return v_most;
end $$;
