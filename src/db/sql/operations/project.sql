-- A project's usage, metrics and audit trail.

create type get_usage_request as (month text);

create function get_usage(call call, request get_usage_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_month timestamptz := month_start(request.month, caller);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif v_month is null then
        return refuse_month(caller);
    end if;
    return answer(caller, (
        select json_build_object(
            'plan', (select plan from projects where id = call.project_id),
            'period', month_name(utc_month(v_month)),
            'units_used', units, 'units_limit', caller.monthly_units,
            'reserve_used', reserve_units, 'reserve_limit', reserve_limit(caller),
            'resets_at', next_utc_month(v_month))
        from sum_usage(call.project_id, v_month)));
end $$;

create type usage_breakdown_request as (month text, "limit" integer, cursor text);

create function usage_breakdown(call call, request usage_breakdown_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_month timestamptz := month_start(request.month, caller);
    v_rows refcursor;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif caller.prefix <> '' then
        return refuse(caller, 'FORBIDDEN', 'the breakdown covers the whole project; use an admin key with no prefix');
    elsif v_month is null then
        return refuse_month(caller);
    end if;
    -- A cursor names its month, so a list that began in one month does not go on in the next.
    if request.month is null and request.cursor is not null then
        v_month := coalesce(month_start(left(request.cursor, 7), caller), v_month);
    end if;
    open v_rows for
        select breakdown_json(spent), position from month_breakdown(call.project_id, utc_month(v_month), coalesce(request.cursor, ''));
    return answer(caller, page_json('rows', v_rows, request.limit));
end $$;

create type confirm_units_request as (units integer, request_id text);

-- Once a project has run out of units, a node sends this before each charged call. It refuses a call that is over
-- quota, without taking a lock or writing. A replay is free, and so passes.
create function confirm_units(call call, request confirm_units_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    -- The receipt is read after the units, since a copy of the request may just have taken the last unit.
    if lacks_units(caller, request.units) then
        if (find_receipt(call, request.request_id)).request_id is null then
            return refuse_over_quota(caller);
        end if;
    end if;
    return answer(caller, 'null');
end $$;

create type project_metrics_request as (prefix text);

-- The figures of up to 5,000 names that have a policy or a freeze.
create function project_metrics(call call, request project_metrics_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_names text[];
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    v_names := array(select kept_names(call.project_id, narrower_prefix(request.prefix, caller.prefix), 5001));
    return answer(caller, json_build_object(
        'units_used', (sum_usage(call.project_id, caller.now)).units, 'units_limit', caller.monthly_units,
        'takeovers', (select coalesce(sum(takeovers), 0) from incident_counts where project_id = call.project_id),
        'stale_attempts', (select coalesce(sum(stale_attempts), 0) from incident_counts where project_id = call.project_id),
        'is_truncated', cardinality(v_names) > 5000,
        'resources', array(select resource_metrics(caller, name) from unnest(v_names[1:5000]) name)));
end $$;

create function resource_metrics(caller standing, p_name text) returns json
language plpgsql stable as $$
declare
    res resources;
    v_waiters integer := 0;
    v_queued_at timestamptz;
begin
    select * into res from resources where project_id = caller.project_id and name = p_name;
    if has_queue(res) then
        select count(distinct place), min(queued_at) into v_waiters, v_queued_at
        from present_tickets where project_id = caller.project_id and resource = p_name;
    end if;
    return json_build_object(
        'resource', p_name,
        'holders', (read_version(caller.project_id, p_name, caller.now)).active,
        'waiters', v_waiters,
        'oldest_wait_ms', greatest(ms_between(v_queued_at, clock_timestamp()), 0),
        'last', last_lease_json(res, caller.now),
        'last_completed_at', res.last_completed_at,
        'frozen', is_frozen(res),
        'overdue', is_overdue(caller, p_name));
end $$;

create type list_audit_request as ("limit" integer, cursor text);

create function list_audit(call call, request list_audit_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_rows refcursor;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif caller.prefix <> '' then
        return refuse(caller, 'FORBIDDEN', 'the audit trail covers the whole project; use an admin key with no prefix');
    end if;
    open v_rows for
        select audit_json(entry), number::text
        from audit_entries entry
        where project_id = call.project_id and number < coalesce(request.cursor::bigint, 9007199254740992)
        order by entry.number desc;
    return answer(caller, page_json('entries', v_rows, request.limit));
end $$;
