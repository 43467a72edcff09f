create function answer(s standing, p_body json) returns reply
language plpgsql as $$
begin
    return (false, p_body,
            case when s.monthly_units is not null then units_left(s.project_id, s.now, s.monthly_units) end,
            s.calls_per_minute, s.burst);
end $$;

-- Sends a body that carries its own status and message as a refusal.
create function refuse_with(s standing, p_body json) returns reply
language plpgsql as $$
declare
    v_reply reply := answer(s, p_body);
begin
    v_reply.refused := true;
    return v_reply;
end $$;

create function refuse(s standing, p_status text, p_message text, p_field text default null) returns reply
language sql as $$
    select refuse_with(s, json_build_object('status', p_status, 'message', p_message, 'field', p_field))
$$;

-- Not an answer for the client: the node waits, and then calls again.
create function keep_waiting(s standing) returns reply
language sql as $$ select row(false, null, null, s.calls_per_minute, s.burst)::reply $$;
