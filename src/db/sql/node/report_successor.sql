-- A node tells a former primary that it has since used a newer primary, whose commits this server lacks.
create function report_successor(p_report jsonb) returns void
language plpgsql as $$
begin
    perform set_config('synchronous_commit', 'local', true);
    perform save_recovery(apply_loss(lock_recovery(null), jsonb_populate_record(null::node_report, p_report)));
end $$;
