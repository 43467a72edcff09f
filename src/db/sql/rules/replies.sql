create function reply_of(p_units_left bigint, p_calls_per_minute integer, p_burst integer, p_body json default null,
                         p_granted granted[] default null, p_renewed renewed default null, p_released released default null,
                         p_units_charged integer default null, p_charged_at timestamptz default null, p_place bigint default null)
returns reply
language sql immutable as $$
    select row(false, p_units_left, p_calls_per_minute, p_burst, p_units_charged, p_charged_at,
               p_body, p_granted, p_renewed, p_released, p_place)::reply
$$;

create function answer(caller standing, p_body json default null,
                       p_granted granted[] default null, p_renewed renewed default null, p_released released default null)
returns reply
language plpgsql as $$
begin
    return reply_of(
        case when caller.monthly_units is not null then units_left(caller.project_id, caller.now, caller.monthly_units) end,
        caller.calls_per_minute, caller.burst, p_body, p_granted, p_renewed, p_released, caller.units_charged, caller.now);
end $$;

-- For a call that only reads.
create function answer_for_a_unit(caller standing, p_body json) returns reply
language plpgsql as $$
begin
    caller := charge(caller, 1);
    return case when caller.units_charged is null then refuse_over_quota(caller) else answer(caller, p_body) end;
end $$;

-- Sends a body that carries its own status and message as a refusal.
create function refuse_with(caller standing, p_body json) returns reply
language plpgsql as $$
declare
    v_reply reply := answer(caller, p_body);
begin
    v_reply.refused := true;
    return v_reply;
end $$;

create function refuse(caller standing, p_status text, p_message text, p_field text default null) returns reply
language sql as $$
    select refuse_with(caller, json_build_object('status', p_status, 'message', p_message, 'field', p_field))
$$;

-- Not an answer for the client: the node waits, and then calls again.
create function keep_waiting(caller standing, p_place bigint default null) returns reply
language sql as $$ select reply_of(null, caller.calls_per_minute, caller.burst, p_place => p_place) $$;

-- The refusal's body, or null. It is for functions other than operations, where the node reads
-- nothing else of the reply.
create function refusal_of(p_reply reply) returns json
language plpgsql immutable as $$
begin
    return case when p_reply.refused then p_reply.body end;
end $$;
