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
