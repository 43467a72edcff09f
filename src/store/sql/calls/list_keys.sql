-- The keys within the caller's prefix. Key ids rise with time, so the oldest come first.
create function list_keys(p_project uuid, p_key uuid, p_after uuid, p_limit integer) returns reply
language plpgsql as $$
declare
    s standing := read_standing(p_project, p_key);
begin
    if s.refusal is not null then
        return refuse_caller(s);
    end if;
    return answer(s, (
        select page_json('keys', array_agg(key), array_agg(id::text), p_limit) from (
            select key_json(k, s) as key, k.id from api_keys k
            where k.project_id = p_project and k.id > p_after and starts_with(k.prefix, s.prefix)
            order by k.id limit p_limit + 1) page));
end $$;
