-- The clock whose steps the nodes measure. Tests replace it to make it step.
create function server_clock() returns timestamptz
language sql volatile as $$ select clock_timestamp() $$;

-- The only clock that decides expiry. It is not now(), which stands still during a lock wait. Tests replace this
-- function and clock_lead(), so that time can pass without being taken for a jump.
create function clock() returns timestamptz
language sql volatile as $$ select server_clock() $$;

-- How far the clock is ahead of the time that the node expected. The cause is either a jump that nobody has recorded
-- yet, or a delay of the call. The database cannot tell which.
create function clock_lead(p_now timestamptz, p_expected timestamptz) returns interval
language sql stable as $$
    select case when p_now > p_expected + interval '100 milliseconds' then p_now - p_expected else '0' end
$$;

-- The longest TTL plus the longest lock delay. No lease keeps its slot for longer after it was last written.
create function longest_claim() returns interval
language sql immutable as $$ select interval '48 hours' $$;

create function seconds(p_count integer) returns interval
language sql immutable as $$ select p_count * interval '1 second' $$;

-- Rounded down, so that a deadline built on it is never late.
create function ms_between(earlier timestamptz, later timestamptz) returns bigint
language sql immutable as $$ select floor(extract(epoch from later - earlier) * 1000)::bigint $$;

-- It uses an offset, because looking up the zone `UTC` by name costs more than the rest of a call's arithmetic.
create function in_utc(moment timestamptz) returns timestamp
language sql immutable as $$ select moment at time zone interval '0' $$;

create function utc_date(moment timestamptz) returns date
language sql immutable as $$ select in_utc(moment)::date $$;

create function utc_month(moment timestamptz) returns date
language sql immutable as $$ select date_trunc('month', in_utc(moment))::date $$;

create function utc_day(moment timestamptz) returns integer
language sql immutable as $$ select date_part('day', in_utc(moment))::integer $$;

create function next_utc_month(moment timestamptz) returns timestamptz
language sql immutable as $$ select (utc_month(moment) + interval '1 month') at time zone 'UTC' $$;
