-- Keeps the places of waiters whose repeated requests a node has turned away, or has not been able to send yet. Each
-- place is kept for its `p_seconds` more. This changes nobody's turn, so it locks no resource.
create function keep_places(p_project uuid, p_resources text[], p_request_ids text[], p_seconds integer[]) returns void
language plpgsql as $$
declare
    v_repeat record;
begin
    perform set_config('synchronous_commit', 'off', true);
    for v_repeat in
        select hash_claim(p_project, resource, request_id) as claim, clock_timestamp() + seconds(kept_for) as kept_until
        from unnest(p_resources, p_request_ids, p_seconds) repeats (resource, request_id, kept_for)
    loop
        -- A place that lapsed in the last 5 seconds is kept too, since the repeat reached the node before then.
        update tickets set kept_until = v_repeat.kept_until where ctid = any (array(
            select ctid from tickets
            where claim = v_repeat.claim and kept_until between clock_timestamp() - interval '5 seconds' and v_repeat.kept_until
            for update skip locked));
    end loop;
end $$;
