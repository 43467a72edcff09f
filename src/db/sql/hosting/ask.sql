-- The facts that a confirmation page shows, with their digest. Null if the page's subject does not exist.
create function ask(p_project uuid, p_question text, p_subject jsonb) returns json
language plpgsql as $$
declare
    caller standing := read_standing(p_project, null);
    v_id uuid := p_subject ->> 'id';
    v_name text := p_subject ->> 'resource';
    v_facts json;
begin
    case p_question
        when 'lease' then v_facts := lease_facts(caller, v_id);
        when 'run' then v_facts := run_facts(caller, v_name, p_subject ->> 'run_id');
        when 'failures' then v_facts := failure_facts(caller, v_name);
        when 'freeze' then v_facts := freeze_facts(caller, v_name);
        when 'waiter' then v_facts := waiter_facts(caller, v_name, v_id);
        when 'policy' then v_facts := policy_facts(
            caller, v_name, (p_subject ->> 'capacity')::integer, (p_subject ->> 'max_hold_seconds')::integer);
        when 'key' then v_facts := key_facts(caller, v_id);
        when 'member' then v_facts := member_facts(p_project, v_id, p_subject ->> 'role');
        when 'handover' then v_facts := handover_facts(p_project, v_id);
        when 'project' then v_facts := (select project_facts(project, 100) from projects project where id = p_project);
        when 'account' then v_facts := account_facts(v_id);
    end case;
    return case when v_facts is not null then json_build_object('facts', v_facts, 'shown', digest_of(v_facts)) end;
end $$;
