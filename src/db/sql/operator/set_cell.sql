-- Gives the database its number, unless that is null. A number that an active key carries cannot be changed, since
-- the proxy would send that key elsewhere. Says what the number is then, and how many active keys carry none.
create function set_cell(p_number integer) returns json
language plpgsql as $$
declare
    v_numbered bigint;
    v_unnumbered bigint;
begin
    lock table cell in exclusive mode;
    -- The 13th digit of a UUID is its version, and only a numbered key's is 8.
    select count(*) filter (where substr(id::text, 15, 1) = '8'), count(*) filter (where substr(id::text, 15, 1) <> '8')
    into v_numbered, v_unnumbered from api_keys api_key where key_status(api_key, clock()) = 'ACTIVE' and project_exists;
    if p_number is not null and v_numbered = 0 then
        delete from cell;
        insert into cell values (p_number);
    end if;
    return json_build_object('cell', find_cell(), 'numbered_keys', v_numbered, 'unnumbered_keys', v_unnumbered);
end $$;
