-- What the console's confirmation pages show, and how a form is kept from acting twice.

-- The facts that a confirmation page shows, with their digest. Null if the page's subject does not exist.
create function ask(p_project uuid, p_question text, p_subject jsonb) returns json
language plpgsql @entry_point@ as $$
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

-- The leases and keys that would be left after this key is revoked. They are not among the confirmation's facts, since
-- a thief could keep changing them and so block the revoke.
create function inspect_key(p_project uuid, p_key uuid) returns json
language plpgsql @entry_point@ as $$
declare
    v_made uuid[] := descendants_of(p_project, p_key, null);
begin
    return to_json(key_remains(read_standing(p_project, null), p_key || v_made, v_made));
end $$;

-- Says whether a form is `new`, is still being answered (`pending`), or has been (`answered`). A repeat also gets the
-- stored result for two minutes, in case the browser never received it. If the browser did (`p_has_answer`), the limit
-- is two seconds, which is enough for a double click.
create function claim_form(p_form_hash bytea, p_browser_hash bytea, p_has_answer boolean) returns json
language plpgsql @entry_point@ as $$
declare
    v_now timestamptz := clock();
begin
    insert into sent_forms (form_hash, browser_hash, sent_at, expires_at)
    values (p_form_hash, p_browser_hash, v_now, v_now + interval '1 hour') on conflict do nothing;
    if found then
        -- Forget the browser's earlier forms. Once another form has been sent, a repeat of them is not a double click.
        delete from sent_forms where browser_hash = p_browser_hash and result is not null;
        return '{"state": "new"}';
    end if;
    return coalesce((
        select case when sent_at < v_now - seconds(case when p_has_answer then 2 else 120 end) then '{"state": "answered"}'::json
                    when result is not null then json_build_object('state', 'answered', 'result', encode(result, 'hex')) end
        from sent_forms where form_hash = p_form_hash), '{"state": "pending"}');
end $$;

-- Stores a form's result. A null result means that the form was refused, and may be sent again.
create function settle_form(p_form_hash bytea, p_result bytea) returns void
language sql @entry_point@ as $$
    update sent_forms set result = p_result where form_hash = p_form_hash and p_result is not null;
    delete from sent_forms where form_hash = p_form_hash and p_result is null;
$$;
