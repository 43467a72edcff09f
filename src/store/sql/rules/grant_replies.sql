create function checkpoint_json(c checkpoints) returns json
language sql stable as $$
    select json_build_object('data', c.data, 'fencing_token', c.token::text, 'saved_at', c.saved_at)
$$;

create function previous_json(l leases) returns json
language sql stable as $$
    select json_build_object('agent_id', l.agent_id, 'fencing_token', l.token::text,
                             'reason', l.end_reason, 'outcome', l.outcome)
$$;

create function grant_body(
    p_lease uuid, p_resource text, p_token bigint, p_now timestamptz, p_expires_at timestamptz, p_slot integer,
    p_mode text, p_capacity integer, p_replayed boolean, p_checkpoint json, p_previous json
) returns json
language sql stable as $$
    select json_build_object(
        'status', 'GRANTED', 'lease_id', p_lease, 'resource', p_resource, 'fencing_token', p_token::text,
        'expires_at', p_expires_at, 'valid_for_ms', ms_between(p_now, p_expires_at),
        'slot', p_slot, 'mode', p_mode, 'capacity', p_capacity, 'replayed', p_replayed,
        'checkpoint', p_checkpoint, 'previous', p_previous)
$$;

-- With `p_hand_over`, an exclusive grant also says where its predecessor stopped.
create function grant_json(l leases, s standing, p_replayed boolean, p_hand_over boolean) returns json
language plpgsql as $$
declare
    v_checkpoint json;
    v_previous json;
begin
    if p_hand_over and l.mode = 'exclusive' then
        select (select checkpoint_json(c) from checkpoints c
                where project_id = l.project_id and resource = l.resource),
               (select previous_json(earlier) from leases earlier
                where project_id = l.project_id and resource = l.resource and token < l.token
                order by token desc limit 1)
        into v_checkpoint, v_previous;
    end if;
    return grant_body(l.id, l.resource, l.token, s.now, l.expires_at, l.slot, l.mode, l.capacity, p_replayed,
                      v_checkpoint, v_previous);
end $$;
