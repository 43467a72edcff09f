-- The TTLs that each name and each project has used lately. A holder that the database has forgotten was promised no
-- more time than the longest of them, so that TTL is the length of a pause.

-- How long a grant or a renewal can keep its slot.
create function claim_seconds(p_ttl_seconds integer, p_max_hold_seconds integer, p_lock_delay_seconds integer) returns integer
language sql immutable as $$ select least(p_ttl_seconds, p_max_hold_seconds) + coalesce(p_lock_delay_seconds, 0) $$;

-- The longest TTL of the eight recorded days, or null if none is recorded. The record of an idle name does not age.
create function longest_ttl(p_ttls recent_ttls) returns integer
language plpgsql immutable strict as $$
declare
    v_days integer[] := p_ttls.seconds;
begin
    return greatest(v_days[1], v_days[2], v_days[3], v_days[4], v_days[5], v_days[6], v_days[7], v_days[8]);
end $$;

-- A longer TTL that is used after a pause has begun must not lengthen it.
create function longest_at_pause(p_ttls recent_ttls, p_pause_number bigint) returns integer
language sql immutable as $$
    select case when p_ttls.pause_number = p_pause_number then p_ttls.longest_at_pause else longest_ttl(p_ttls) end
$$;

-- The time from which a reply counts `valid_for_ms`. While the clock is set back, an expiry looks far away. This caps
-- the promise at the name's longest TTL, which is as long as a pause or a jump keeps the slot. `p_seconds` is the TTL
-- that this call uses, or 0.
create function valid_from(p_granted_at timestamptz, p_expires_at timestamptz, p_now timestamptz, p_ttls recent_ttls, p_seconds integer)
returns timestamptz
language sql stable as $$
    select greatest(p_now, p_granted_at, case when p_expires_at > p_now + seconds(p_seconds)
                                              then p_expires_at - seconds(greatest(longest_ttl(p_ttls), nullif(p_seconds, 0))) end)
$$;

-- Whether a use of this TTL needs no write and no report. That is usually true after a name's first use of the day.
create function is_ttl_recorded(p_ttls recent_ttls, p_seconds integer, p_now timestamptz) returns boolean
language sql immutable as $$
    select (p_ttls.day = utc_date(p_now) and p_seconds <= p_ttls.seconds[1] and p_ttls.raised_on is null) is true
$$;

create function with_ttl(p_ttls recent_ttls, p_seconds integer, p_now timestamptz, p_is_rise boolean) returns recent_ttls
language plpgsql stable as $$
declare
    v_pause_number bigint := (select pause_number from recovery);
    v_today date := utc_date(p_now);
    v_days integer[] := (array_fill(0, array[least(greatest(v_today - p_ttls.day, 0), 8)]) || p_ttls.seconds)[1:8];
begin
    v_days[1] := greatest(v_days[1], p_seconds);
    return (v_today, v_days,
            case when p_is_rise then v_today when v_today - p_ttls.raised_on in (0, 1) then p_ttls.raised_on end,
            v_pause_number, longest_at_pause(p_ttls, v_pause_number));
end $$;

-- A rise, which is a TTL longer than any recorded, can be lost with its commit. So for a day or two every call that
-- relies on a rise reports it to its node, which restores it after a loss. A null name means the project. The report
-- goes into a setting, which run_group() reads and which is rolled back if the call fails.
create function report_rise(p_project uuid, p_name text, p_ttls recent_ttls) returns void
language plpgsql as $$
begin
    if p_ttls.raised_on is not null then
        perform set_config('fencepost.rises', concat(
            current_setting('fencepost.rises', true), json_build_array(p_project, p_name, longest_ttl(p_ttls))), false);
    end if;
end $$;

-- Records that the project has used this TTL. Returns whether it is longer than all its recorded TTLs.
create function use_project_ttl(p_project uuid, p_seconds integer, p_now timestamptz) returns boolean
language plpgsql as $$
declare
    v_ttls recent_ttls := (select ttls from project_ttls where project_id = p_project);
    v_is_rise boolean;
begin
    if (v_ttls.day = utc_date(p_now) and p_seconds <= v_ttls.seconds[1]) is not true then
        v_is_rise := p_seconds > coalesce(longest_ttl(v_ttls), 0);
        insert into project_ttls as known values (p_project, with_ttl(null, p_seconds, p_now, true))
        on conflict (project_id) do update set ttls = with_ttl(known.ttls, p_seconds, p_now, v_is_rise)
        returning (ttls).* into v_ttls;
    end if;
    if v_ttls.raised_on is not null then
        perform report_rise(p_project, null, v_ttls);
    end if;
    return coalesce(v_is_rise, false);
end $$;

-- Returns the name's TTLs with this use, for the caller to write. The caller holds the resource's lock.
create function use_ttl(p_project uuid, p_name text, p_ttls recent_ttls, p_seconds integer, p_now timestamptz, p_is_first boolean)
returns recent_ttls
language plpgsql as $$
declare
    v_seconds integer := p_seconds;
    v_ttls recent_ttls;
begin
    -- The TTL is recorded already, so only a recent rise needs reporting. Restoring a name's rise
    -- also restores its project's.
    if p_ttls.day = utc_date(p_now) and p_seconds <= p_ttls.seconds[1] then
        perform report_rise(p_project, p_name, p_ttls);
        return p_ttls;
    end if;
    if not p_is_first and (utc_date(p_now) - p_ttls.day < 7) is not true then
        -- A current holder's TTL may be missing from the record, if the clock has jumped by a week
        -- or the record is new.
        select greatest(p_seconds, least(86400, ceil(extract(epoch from max(expires_at - coalesce(last_renewed_at, granted_at))))))
        into v_seconds from leases where project_id = p_project and resource = p_name and holds_slot having count(*) > 0;
        v_seconds := coalesce(v_seconds, p_seconds);
    end if;
    -- A name's first grant is a rise only if it is one for the project, since a name with no record pauses for the
    -- project's longest TTL.
    v_ttls := with_ttl(p_ttls, v_seconds, p_now, use_project_ttl(p_project, v_seconds, p_now)
                                                  or (not p_is_first and v_seconds > coalesce(longest_ttl(p_ttls), 0)));
    if v_ttls.raised_on is not null then
        perform report_rise(p_project, p_name, v_ttls);
    end if;
    return v_ttls;
end $$;

-- use_ttl() for a renewal.
create function record_ttl(res resources, p_seconds integer, p_now timestamptz) returns void
language plpgsql as $$
declare
    v_ttls recent_ttls := use_ttl(res.project_id, res.name, res.ttls, p_seconds, p_now, false);
begin
    if v_ttls is distinct from res.ttls then
        update resources set ttls = v_ttls where project_id = res.project_id and name = res.name;
    end if;
end $$;

-- Restores the rises that a node remembers. It skips rises from before the node's oldest mark in this database, since
-- they cannot have been lost.
create function restore_rises(p_node uuid, p_rises jsonb) returns void
language plpgsql as $$
declare
    v_kept_below bigint := (select number from marks where node_id = p_node order by number limit 1);
    v_rise record;
begin
    for v_rise in
        select * from jsonb_to_recordset(p_rises) rise (project_id uuid, resource text, seconds integer, mark bigint)
        where mark >= coalesce(v_kept_below, 0) order by project_id, resource
    loop
        if v_rise.resource is not null then
            insert into remembered_ttls as known values (v_rise.project_id, v_rise.resource, v_rise.seconds, clock())
            on conflict (project_id, resource) do update
            set seconds = greatest(known.seconds, excluded.seconds), written_at = excluded.written_at;
        end if;
        perform use_project_ttl(v_rise.project_id, v_rise.seconds, clock());
        update project_ttls set ttls.longest_at_pause = v_rise.seconds
        where project_id = v_rise.project_id and v_rise.seconds > coalesce((ttls).longest_at_pause, 0);
    end loop;
    -- use_project_ttl() may have reported a rise, but only run_group() reads and clears the reports.
    perform set_config('fencepost.rises', '', false);
end $$;

-- How long a name is paused. A name with no recorded grant is paused for its project's longest TTL.
create function pause_seconds(state recovery, p_project uuid, res resources) returns integer
language plpgsql stable as $$
declare
    v_own integer := greatest(longest_at_pause(res.ttls, state.pause_number), case when res.last_token > 0 then (
        select seconds from remembered_ttls where project_id = p_project and resource = res.name) end);
begin
    return greatest(
        coalesce(v_own, (select longest_at_pause(ttls, state.pause_number) from project_ttls where project_id = p_project), 60),
        (select seconds from remembered_ttls where project_id = p_project and resource = ''));
end $$;
