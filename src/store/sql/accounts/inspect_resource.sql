-- All that a resource's page shows, from one snapshot. Stale attempts and the last takeover are
-- looked for among its last 1,000 leases.
create function inspect_resource(p_project uuid, p_name text, p_below_token bigint, p_limit integer) returns json
language plpgsql as $$
declare
    s standing := read_standing(p_project, null);
    -- A semaphore's timeline has several lanes to fill.
    v_limit integer := p_limit * least(4, coalesce(
        (select capacity from resources where project_id = p_project and name = p_name), 1));
begin
    return (
        with recent as materialized (
            select l, l.token, l.slot, l.taken_over_at, last_stale_at(l.recent_stale_attempts) as stale_at
            from leases l
            where l.project_id = p_project and l.resource = p_name and l.token > 0 -- for leases_history
            order by l.token desc limit 1000)
        select json_build_object(
            'now', s.now,
            'status', status_json(s, p_name, 100),
            'policy', policy_json(r, p_name),
            'checkpoint', (select checkpoint_json(c) from checkpoints c
                           where project_id = p_project and resource = p_name),
            'completion', (select json_build_object('outcome', 'completed', 'result', result, 'agent_id', agent_id,
                                                    'fencing_token', token::text, 'completed_at', completed_at)
                           from completions where project_id = p_project and resource = p_name),
            'occupants', array(
                select generation_json(l, r, s) from leases l
                where l.project_id = p_project and l.resource = p_name and l.holds_slot
                  and slot_frees_at(l, r.lock_delay_seconds) > s.now order by l.slot limit 100),
            'history', (
                select page_json('generations', array_agg(generation), array_agg(token::text), v_limit) from (
                    select generation_json(l, r, s) as generation, l.token from leases l
                    where l.project_id = p_project and l.resource = p_name and l.token < p_below_token
                    order by l.token desc limit v_limit + 1) page),
            'offenders', array(
                select generation_json(l, r, s) from recent where stale_at is not null order by stale_at desc limit 10),
            'takeover', (
                select json_build_object('from', generation_json(lost.l, r, s), 'to', (
                    select generation_json(l, r, s) from recent
                    where slot = lost.slot and token > lost.token order by token limit 1))
                from (select * from recent where taken_over_at is not null order by taken_over_at desc limit 1) lost))
        from (select) one left join resources r on r.project_id = p_project and r.name = p_name);
end $$;

create function generation_json(l leases, r resources, s standing) returns json
language sql stable as $$
    select json_build_object(
        'lease', lease_json(l, s, false), 'slot_free_at', slot_frees_at(l, r.lock_delay_seconds),
        'checkpointed_at', l.checkpointed_at, 'checkpoint_sequence', l.checkpoint_sequence)
$$;
