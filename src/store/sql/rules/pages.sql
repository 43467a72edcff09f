-- Above every name that starts with the prefix: names have at most 512 characters.
create function prefix_end(p_prefix text) returns text
language sql immutable as $$ select p_prefix || repeat(chr(1114111), 513) $$;

-- A list selects one row more than its limit, to learn whether another page follows.
create function page_json(p_field text, p_rows json[], p_positions text[], p_limit integer) returns json
language sql stable as $$
    select json_build_object(
        p_field, coalesce(to_json(p_rows[1:p_limit]), '[]'),
        'next_cursor', case when cardinality(p_rows) > p_limit
                            then encode(convert_to(p_positions[p_limit], 'UTF8'), 'hex') end)
$$;
