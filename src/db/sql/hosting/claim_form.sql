-- Says whether a form is `new`, is still being answered (`pending`), or has been (`answered`). A repeat also gets the
-- stored result for two minutes, in case the browser never received it. If the browser did (`p_has_answer`), the limit
-- is two seconds, which is enough for a double click.
create function claim_form(p_form_hash bytea, p_browser_hash bytea, p_has_answer boolean) returns json
language plpgsql as $$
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
