-- Setting it is the cheapest write to the log, and takes no lock that another group would wait for.
create sequence log_write;
grant update on sequence log_write to public;

-- A call with its request. The three commonest requests travel in binary, and the others as JSON.
create type group_member as (call call, acquire acquire_request, renew renew_request, release release_request, request text);

-- Runs a group of calls, each as a transaction of its own, and returns their replies in order.
--
-- No call's commit waits for the disk, so its locks are free at once. Instead the statement ends with
-- one durable commit, which makes all earlier ones durable too: this group's, and any other that a
-- reply rests on. That is the statement's own commit, and not one in here, where a statement_timeout
-- could cut its wait for a standby short. The node sends no reply until it has succeeded.
--
-- A call that fails is rolled back alone, and its reply has a null `refused`. After a call that
-- timed out on a lock, or when the group has run long, the rest get no reply and the node sends
-- them again, each by itself.
--
-- A procedure that commits can have no SET clause, so it changes the session's settings. That is slow,
-- and it puts them back only if a pooler may give the session to someone else.
create procedure run_group(p_members group_member[], p_lock_timeout text, p_owns_session boolean, inout replies reply[])
language plpgsql as $$
declare
    v_settings_before text[];
    v_ends_at timestamptz := clock_timestamp() + interval '50 milliseconds';
    member @schema@.group_member;
    v_reply @schema@.reply;
    v_must_flush boolean := false;
    v_is_blocked boolean := false;
    v_unused text;
begin
    -- At any other level, what is read after a lock wait would date from before it.
    if current_setting('transaction_isolation') <> 'read committed' then
        raise exception 'fencepost needs default_transaction_isolation = ''read committed''';
    end if;
    if current_setting('search_path') <> '@schema@, fencepost, pg_temp' then
        v_settings_before := @schema@.current_call_settings();
        v_unused := @schema@.use_call_settings(@schema@.call_settings());
    end if;

    foreach member in array p_members loop
        v_unused := set_config('synchronous_commit', 'off', true) || set_config('lock_timeout', p_lock_timeout, true);
        begin
            -- The commonest are named, which spares them a parse.
            case (member.call).operation
                when 'acquire' then v_reply := acquire(member.call, member.acquire);
                when 'release' then v_reply := release(member.call, member.release);
                when 'renew' then v_reply := renew(member.call, member.renew);
                when 'status' then v_reply := status(member.call, jsonb_populate_record(null::status_request, member.request::jsonb));
                when 'wait' then v_reply := wait(member.call, jsonb_populate_record(null::wait_request, member.request::jsonb));
                when 'charge_wait' then v_reply := charge_wait(member.call);
                else v_reply := run_by_name(member.call, member.request::jsonb);
            end case;
            -- A call that is told to wait on, or that only read, has promised nothing.
            v_must_flush := v_must_flush or (is_decided(v_reply) and pg_current_xact_id_if_assigned() is not null);
        exception
            when read_only_sql_transaction then
                raise;
            when others or query_canceled then
                v_is_blocked := sqlstate = '55P03';
                v_reply := null;
                v_reply.body := json_build_object('code', sqlstate, 'message', sqlerrm);
                if not v_is_blocked then
                    raise warning 'a call of % failed: %', (member.call).operation, sqlerrm;
                end if;
        end;
        commit;
        replies := replies || v_reply;
        exit when v_is_blocked or clock_timestamp() > v_ends_at;
    end loop;

    if v_must_flush then
        v_unused := commit_durably() || setval('log_write', 1);
    end if;
    if not p_owns_session and v_settings_before is not null then
        v_unused := use_call_settings(v_settings_before);
    end if;
end $$;

-- `p_request` is null for an operation that has no fields.
create function run_by_name(call call, p_request jsonb) returns reply
language plpgsql as $$
declare
    v_request text := format(', jsonb_populate_record(null::%I, $2)', call.operation || '_request');
    v_reply reply;
begin
    execute format('select * from %I($1%s)', call.operation, case when p_request is not null then v_request end)
    into v_reply using call, p_request;
    return v_reply;
end $$;

create function is_decided(p_reply reply) returns boolean
language sql immutable as $$ select num_nonnulls(p_reply.body, p_reply.granted, p_reply.renewed, p_reply.released) > 0 $$;
