-- Which key spent a project's units on which calls. The nodes count in memory and report with record_spending().

create function month_name(p_month date) returns text
language sql stable as $$ select to_char(p_month::timestamp, 'YYYY-MM') $$;

-- This month and the twelve before it can be read.
create function oldest_month(p_now timestamptz) returns date
language sql immutable as $$ select (utc_month(p_now) - interval '12 months')::date $$;

-- `p_month` looks like `2026-12`, or is null for this month. Returns null unless it is one of the last 13 months.
create function month_start(p_month text, caller standing) returns timestamptz
language sql stable as $$
    select month at time zone 'UTC'
    from generate_series(oldest_month(caller.now)::timestamp, utc_month(caller.now)::timestamp, '1 month') month
    where month_name(month::date) = coalesce(p_month, month_name(utc_month(caller.now)))
$$;

create function refuse_month(caller standing) returns reply
language sql as $$
    select refuse(caller, 'INVALID_REQUEST', format(
        'month must be one of the last 13, from %s to %s', month_name(oldest_month(caller.now)), month_name(utc_month(caller.now))),
        'month')
$$;

-- The exact units of each day of a month, the reserve included.
create function daily_units(p_project uuid, p_month date) returns table (day date, units bigint)
language sql stable as $$
    with stripes as materialized (
        select (select units_by_day from usage where project_id = p_project and period = p_month and stripe = number
                order by generation desc limit 1)
        from generate_series(0, 64) number)
    select p_month + number - 1, coalesce(sum(units_by_day[number]), 0)::bigint
    from stripes, generate_series(1, (p_month + interval '1 month')::date - p_month) number group by number
$$;

-- A day's rows. If they add up to less than the day's total `p_units`, an `unattributed` row has the rest.
create function day_breakdown(p_project uuid, p_day date, p_units bigint) returns setof usage_breakdown
language sql stable as $$
    with reported as materialized (select * from usage_breakdown where project_id = p_project and day = p_day)
    select * from reported
    union all
    select p_project, p_day, nil_uuid(), 'unattributed', null, null, (p_units - coalesce(sum(units), 0))::bigint
    from reported having p_units > coalesce(sum(units), 0)
$$;

-- A month's rows after a position, oldest day first. Postgres inlines it, so a page reads only the days that it needs.
create function month_breakdown(p_project uuid, p_month date, p_after text) returns table (spent usage_breakdown, "position" text)
language sql stable as $$
    select own.spent, own.position
    from (select *, to_char(day::timestamp, 'YYYY-MM-DD') collate "C" as name from daily_units(p_project, p_month) order by day) days,
         lateral (select spent, concat_ws(' ', days.name, key_id, call, status) collate "C" as position
                  from day_breakdown(p_project, days.day, days.units) spent where days.name >= left(p_after, 10)
                  order by 2) own
    where own.position > p_after
$$;

create function breakdown_json(spent usage_breakdown) returns json
language sql stable as $$
    select json_build_object('day', spent.day, 'key_id', nullif(spent.key_id, nil_uuid()), 'key_name', spent.key_name,
                             'call', spent.call, 'status', spent.status, 'units', spent.units)
$$;
