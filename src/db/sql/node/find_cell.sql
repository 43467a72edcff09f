-- Null if the database has no number.
create function find_cell() returns integer
language sql as $$ select number from cell $$;
