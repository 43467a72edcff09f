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
