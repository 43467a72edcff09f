-- What a key's revoke would leave. It is no part of that page's facts: a thief could keep changing it, and so hold the revoke off.
create function inspect_key(p_project uuid, p_key uuid) returns json
language plpgsql as $$
declare
    v_made uuid[] := descendants_of(p_project, p_key, null);
begin
    return to_json(key_remains(read_standing(p_project, null), p_key || v_made, v_made));
end $$;
