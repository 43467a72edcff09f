-- Deletes one batch of expired rows from each of the console's tables. Returns the size of the largest batch.
create function sweep_accounts() returns integer
language plpgsql as $$
declare
    v_now timestamptz := cautious_now('720 hours');
    v_table text;
    v_deleted integer;
    v_most integer := 0;
begin
    foreach v_table in array array['sessions', 'links', 'outbox', 'throttles', 'invitations', 'sent_forms'] loop
        execute format('delete from %1$I where ctid = any (array(
                            select ctid from %1$I where %2$I <= $1 limit 1000 for update skip locked))',
                       v_table, case when v_table = 'throttles' then 'resets_at' else 'expires_at' end)
        using v_now;
        get diagnostics v_deleted = row_count;
        v_most := greatest(v_most, v_deleted);
    end loop;
    -- Mail and readings of Stripe that were scheduled while the clock was ahead become due now.
    v_now := clock();
    update outbox set due_at = v_now where id = any (array(
        select id from outbox where due_at > v_now + interval '1 hour' limit 1000 for update skip locked));
    update stripe_customers set due_at = v_now where id = any (array(
        select id from stripe_customers where due_at > v_now + interval '2 days' limit 1000 for update skip locked));
    return v_most;
end $$;
