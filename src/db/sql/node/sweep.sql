-- One small batch of one kind of tidying. Returns how much it did, so that the node knows whether
-- to go on. No decision depends on a sweep, and no sweep waits for a call: it skips what is locked.
create function sweep(p_kind text, p_retention_seconds integer) returns integer
language plpgsql as $$
declare
    v_cutoff timestamptz := uptime_ago(seconds(p_retention_seconds));
begin
    -- One sweeper at a time: two would lock projects in different orders.
    if not pg_try_advisory_xact_lock(1718644323, 2) then
        return 0;
    end if;
    -- A lost sweep is done again, and resources stay locked until this commits.
    perform set_config('synchronous_commit', 'off', true);
    -- Each kind has its own statement, so that an error in one kind's function does not break the others.
    case p_kind
        when 'expiries' then return sweep_expiries();
        when 'receipts' then return sweep_receipts(v_cutoff);
        when 'history' then return sweep_history(v_cutoff);
        when 'progress' then return sweep_progress(v_cutoff);
        when 'audit' then return sweep_audit(v_cutoff);
        when 'queues' then return sweep_queues();
        when 'recovery' then return sweep_recovery();
        when 'projects' then return sweep_deleted_projects();
        when 'accounts' then return sweep_accounts();
    end case;
end $$;
