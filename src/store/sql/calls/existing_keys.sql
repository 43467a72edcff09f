-- Which of these ids belong to a key in use. One statement turns away many wrong keys.
create function existing_keys(p_keys uuid[]) returns json
language plpgsql as $$
begin
    return to_json(array(
        select k.id from api_keys k where k.id = any (p_keys) and key_status(k, clock()) = 'ACTIVE'));
end $$;
