-- The leases and keys that would be left after this key is revoked. They are not among the confirmation's facts, since
-- a thief could keep changing them and so block the revoke.
create function inspect_key(p_project uuid, p_key uuid) returns json
language plpgsql as $$
declare
    v_made uuid[] := descendants_of(p_project, p_key, null);
begin
    return to_json(key_remains(read_standing(p_project, null), p_key || v_made, v_made));
end $$;
