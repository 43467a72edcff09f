-- Stores a form's result. A null result means that the form was refused, and may be sent again.
create function settle_form(p_form_hash bytea, p_result bytea) returns void
language sql as $$
    update sent_forms set result = p_result where form_hash = p_form_hash and p_result is not null;
    delete from sent_forms where form_hash = p_form_hash and p_result is null;
$$;
