-- A text that sorts after every name with this prefix. Names have at most 512 characters.
create function prefix_end(p_prefix text) returns text
language sql immutable as $$ select p_prefix || repeat(chr(1114111), 513) $$;

-- The longer of the requested prefix and the key's prefix. The node has already refused the call if
-- they do not overlap.
create function narrower_prefix(p_asked text, p_of_key text) returns text
language sql immutable as $$ select case when starts_with(p_asked, p_of_key) then p_asked else p_of_key end $$;

-- The most bytes that a page's entries may take. This keeps the whole reply under 1 MiB.
create function page_bytes() returns integer
language sql immutable as $$ select 1000000 $$;

-- Every list in a reply goes through this function, which bounds the list's size and cost. Each row has an entry and
-- its position in the list. A row whose entry is null is skipped. It reads at most ten times `p_limit` rows, or a
-- thousand if that is more. The first entry is taken whatever its size.
create function take_page(p_rows refcursor, p_limit integer, p_bytes integer) returns page
language plpgsql stable as $$
declare
    v_entries json[] := '{}';
    v_bytes integer := 0;
    v_rows_left integer := greatest(10 * p_limit, 1000);
    v_entry json;
    v_size integer;
    v_position text;
    v_last_position text;
begin
    loop
        fetch p_rows into v_entry, v_position;
        if not found then
            v_last_position := null;
            exit;
        end if;
        exit when v_rows_left = 0;
        if v_entry is not null then
            v_size := octet_length(v_entry::text) + 1;
            exit when cardinality(v_entries) = p_limit or (v_bytes > 0 and v_bytes + v_size > p_bytes);
            v_entries := v_entries || v_entry;
            v_bytes := v_bytes + v_size;
        end if;
        v_last_position := v_position;
        v_rows_left := v_rows_left - 1;
    end loop;
    close p_rows;
    return (to_json(v_entries), v_bytes, v_last_position)::page;
end $$;

create function empty_page() returns page
language sql immutable as $$ select ('[]', 0, null)::page $$;

create function cursor_at(p_position text) returns text
language sql stable as $$ select encode(convert_to(p_position, 'UTF8'), 'hex') $$;

create function page_json(p_field text, p_rows refcursor, p_limit integer, p_bytes integer default null) returns json
language plpgsql stable as $$
declare
    v_page page := take_page(p_rows, p_limit, coalesce(p_bytes, page_bytes()));
begin
    return json_build_object(p_field, v_page.entries, 'next_cursor', cursor_at(v_page.cut_after));
end $$;
