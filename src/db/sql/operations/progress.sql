create type progress_request as (resource text, run_id text);

create function progress(call call, request progress_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer_for_a_unit(caller, progress_json(caller, request.resource, request.run_id));
end $$;

-- Stable, so that all of it comes from one snapshot.
create function progress_json(caller standing, p_name text, p_run_id text) returns json
language plpgsql stable as $$
declare
    v_progress progress := find_progress(caller.project_id, p_name, p_run_id);
begin
    return json_build_object(
        'resource', p_name, 'run_id', p_run_id, 'attempts', coalesce(v_progress.attempts, 0),
        'exhausted', is_exhausted(v_progress, v_progress.max_attempts, caller.now),
        'checkpoint', checkpoint_json(v_progress), 'completion', completion_json(v_progress));
end $$;
