-- What clearing a run's progress would delete, and who is at work on that run.
create function inspect_progress(p_project uuid, p_name text, p_run_id text) returns json
language sql as $$ select progress_json(read_standing(p_project, null), p_name, p_run_id) $$;

create function progress_json(caller standing, p_name text, p_run_id text) returns json
language plpgsql stable as $$
declare
    v_progress progress := find_progress(caller.project_id, p_name, p_run_id);
begin
    return json_build_object(
        'run_id', p_run_id,
        'checkpoint', checkpoint_json(v_progress),
        'completion', completion_json(v_progress),
        'holder', (select lease_json(lease, caller, false) from leases lease
                   where project_id = caller.project_id and resource = p_name and holds_slot
                     and is_whole_exclusive(lease.mode, lease.paths) and run_id is not distinct from p_run_id
                     and end_reason_at(lease, caller.now) is null order by slot limit 1));
end $$;
