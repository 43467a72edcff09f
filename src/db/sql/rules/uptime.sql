-- A jump of the clock looks like a gap in which no node ran. Sweeps do not count such gaps towards a row's age, so they
-- never delete a row too early. Like the queue, these functions read clock_timestamp() and not clock().

-- A shorter time without a check-in does not count as a gap.
create function shortest_gap() returns interval
language sql immutable as $$ select interval '10 seconds' $$;

-- Extends the current period, or begins one. Periods from the future are dropped.
create function record_uptime() returns void
language plpgsql as $$
declare
    v_now timestamptz := clock_timestamp();
    v_ended_at timestamptz := (select ended_at from uptime_periods order by began_at desc limit 1);
begin
    if v_ended_at between v_now - interval '2 seconds' and v_now + interval '2 seconds'
       or not pg_try_advisory_xact_lock(1718644323, 3) then
        return;
    end if;
    delete from uptime_periods where began_at > v_now;
    update uptime_periods set ended_at = v_now
    where began_at = (select began_at from uptime_periods order by began_at desc limit 1)
      and ended_at >= v_now - shortest_gap();
    if not found then
        insert into uptime_periods values (v_now, v_now) on conflict do nothing;
        delete from uptime_periods where began_at <= (select began_at from uptime_periods order by began_at desc offset 1000 limit 1);
    end if;
end $$;

-- The time `p_span` ago, not counting the gaps in which no node ran. All time before the first period counts.
create function uptime_ago(p_span interval) returns timestamptz
language plpgsql as $$
declare
    v_clock timestamptz := clock();
    v_edge timestamptz := clock_timestamp();
    v_left interval := p_span;
    v_gaps interval := '0';
    v_period uptime_periods;
begin
    for v_period in select * from uptime_periods where began_at <= v_edge order by began_at desc loop
        if v_edge - v_period.ended_at > shortest_gap() then
            v_gaps := v_gaps + (v_edge - v_period.ended_at);
            v_edge := v_period.ended_at;
        end if;
        v_left := v_left - (v_edge - v_period.began_at);
        v_edge := v_period.began_at;
        exit when v_left <= '0';
    end loop;
    -- The clock may have been corrected meanwhile.
    return least(v_clock, clock()) - p_span - v_gaps;
end $$;

-- The time now, minus the gaps within the last `p_longest_life` of uptime. If something lives no longer than that and
-- was due by this time, it is really due, however the clock has jumped.
create function cautious_now(p_longest_life interval) returns timestamptz
language sql as $$ select uptime_ago(p_longest_life) + p_longest_life $$;
