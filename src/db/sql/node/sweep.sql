-- One small batch of one kind of tidying. Returns how much it did, so that the node knows whether
-- to go on. No decision depends on a sweep, and no sweep waits for a call: it skips what is locked.
create function sweep(p_kind text, p_history_seconds integer, p_receipt_seconds integer, p_progress_seconds integer)
returns integer
language plpgsql as $$
declare
    v_receipt_cutoff timestamptz := uptime_ago(seconds(p_receipt_seconds));
    -- A receipt's replay needs its lease, so leases are kept at least as long.
    v_history_cutoff timestamptz := least(uptime_ago(seconds(p_history_seconds)), v_receipt_cutoff);
begin
    -- One sweeper at a time: two would lock projects in different orders.
    if not pg_try_advisory_xact_lock(1718644323, 2) then
        return 0;
    end if;
    -- A lost sweep is done again, and resources stay locked until this commits.
    perform set_config('synchronous_commit', 'off', true);
    -- A statement each, so that a fault in one kind's function leaves the others working.
    case p_kind
        when 'expiries' then return sweep_expiries();
        when 'receipts' then return sweep_receipts(v_receipt_cutoff);
        when 'history' then return sweep_history(v_history_cutoff);
        when 'progress' then return sweep_progress(uptime_ago(seconds(p_progress_seconds)));
        when 'queues' then return sweep_queues();
        when 'projects' then return sweep_deleted_projects();
        when 'accounts' then return sweep_accounts();
    end case;
end $$;
