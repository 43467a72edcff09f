-- A commit waits for the disk only if it has written something. An `admin` command writes no mark, so it sets this
-- sequence, which is the cheapest write.
create sequence log_write;
grant update on sequence log_write to public;

-- What a node knew when it sent a group, and the number of the group's mark.
create type group_guard as (
    node_id uuid,
    mark bigint,
    epoch uuid,
    earlier_marks bigint[],
    stepped_micros bigint,
    earliest_time timestamptz
);

-- False if the server has changed or has lost one of the node's commits, or if its clock has stepped back or has a
-- recorded step that the node does not know. The node must then check in. It does not call has_marks(), which would be
-- planned again for each group.
create function passes(guard group_guard) returns boolean
language plpgsql as $$
begin
    return exists (
        select from recovery state
        where is_this_server(state, state.tableoid) and epoch = guard.epoch and stepped_micros = guard.stepped_micros
          and server_clock() >= guard.earliest_time
          and true = all (select (select true from marks where node_id = guard.node_id and number = earlier)
                          from unnest(guard.earlier_marks) earlier));
end $$;

-- A call with its request. The three commonest requests travel in binary, and the others as JSON.
create type group_member as (call call, acquire acquire_request, renew renew_request, release release_request, request text);

-- Runs a group of calls, each as a transaction of its own, and returns their replies in order.
--
-- No call's commit waits for the disk, so its locks are free at once. Instead the statement ends with one durable
-- commit, which makes all earlier commits durable too: this group's, and any other that a reply depends on. It is the
-- statement's own commit, because a statement_timeout could cut short the wait for a standby of a commit inside the
-- procedure. The node sends no reply until that commit has succeeded.
--
-- That commit writes the node's mark. If the guard does not pass, no call is run and `replies` is null.
-- `rises` has what report_rise() was given.
--
-- A call that fails is rolled back alone, and its reply has a null `refused`. After a call that
-- timed out on a lock, or when the group has run long, the rest get no reply and the node sends them again.
--
-- A release may be followed by its follower: the next attempt of the node's first waiter for that name. The follower
-- runs only if the release wakes it. So a hand-over within a node takes one round trip and one flush.
--
-- If a call's request_id turns out to have a receipt, the call is rolled back and run again, and then finds the
-- receipt. So the commonest calls need not look for a receipt, and no lock is taken on a request_id.
--
-- A procedure that commits cannot have a SET clause, so this one changes the session's settings. That is slow, so it
-- restores them only if a pooler may give the session to someone else.
create procedure run_group(
    p_members group_member[], p_lock_timeout text, p_owns_session boolean, inout replies reply[],
    guard group_guard default null, inout is_marked boolean default false, inout rises text default null
)
language plpgsql as $$
declare
    v_settings_before text[];
    v_ends_at timestamptz := clock_timestamp() + interval '50 milliseconds';
    member @schema@.group_member;
    v_reply @schema@.reply;
    -- Setting synchronous_commit and lock_timeout in each transaction costs more, but leaves a
    -- pooler's session unchanged.
    v_sets_each boolean := not p_owns_session or cardinality(p_members) = 1;
    v_synchronous_commit text := current_setting('synchronous_commit');
    v_lock_timeout text := current_setting('lock_timeout');
    v_must_flush boolean := false;
    v_is_blocked boolean := false;
    v_constraint text;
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

    if guard.node_id is not null then
        if not passes(guard) then
            p_members := '{}';
        end if;
    end if;

    foreach member in array p_members loop
        if v_sets_each or replies is null then
            v_unused := set_config('synchronous_commit', 'off', v_sets_each)
                     || set_config('lock_timeout', p_lock_timeout, v_sets_each);
        end if;
        loop
            begin
                -- The commonest operations are called directly, which avoids parsing a dynamic statement.
                case (member.call).operation
                    when 'acquire' then v_reply := acquire(member.call, member.acquire);
                    when 'release' then v_reply := release(member.call, member.release);
                    when 'renew' then v_reply := renew(member.call, member.renew);
                    when 'acquire_if_woken' then
                        v_reply := case when (v_reply.released).wakes_follower
                                        then acquire(member.call, member.acquire) else keep_waiting(null) end;
                    else v_reply := run_from_json(member.call, member.request::jsonb);
                end case;
                exit;
            exception
                when read_only_sql_transaction then
                    raise;
                when others or query_canceled then
                    get stacked diagnostics v_constraint = constraint_name;
                    if v_constraint <> 'receipts_pkey' or (member.call).has_receipt then
                        v_is_blocked := sqlstate = '55P03';
                        v_reply := report_failure(member.call, sqlstate, sqlerrm);
                        exit;
                    end if;
                    member.call.has_receipt := true;
            end;
        end loop;
        -- A call that must keep waiting, or that only read, has promised nothing and needs no flush.
        if not v_must_flush then
            v_must_flush := is_decided(v_reply) and pg_current_xact_id_if_assigned() is not null;
        end if;
        commit;
        replies := replies || v_reply;
        exit when v_is_blocked or clock_timestamp() > v_ends_at;
    end loop;

    if not v_sets_each then
        v_unused := set_config('synchronous_commit', v_synchronous_commit, false) || set_config('lock_timeout', v_lock_timeout, false);
    end if;
    if v_must_flush then
        v_unused := commit_durably();
        is_marked := guard.node_id is not null;
        if is_marked then
            insert into marks values (guard.node_id, guard.mark, server_clock());
        else
            v_unused := setval('log_write', 1);
        end if;
    end if;
    rises := nullif(current_setting('fencepost.rises', true), '');
    if rises is not null then
        v_unused := set_config('fencepost.rises', '', false);
    end if;
    if not p_owns_session and v_settings_before is not null then
        v_unused := use_call_settings(v_settings_before);
    end if;
end $$;

-- `p_request` is null for an operation that has no fields.
create function run_from_json(call call, p_request jsonb) returns reply
language plpgsql as $$
declare
    v_reply reply;
begin
    -- Operations that can arrive by the thousand are called directly, which avoids parsing a dynamic statement.
    case call.operation
        when 'status' then return status(call, jsonb_populate_record(null::status_request, p_request));
        when 'progress' then return progress(call, jsonb_populate_record(null::progress_request, p_request));
        when 'wait' then return wait(call, jsonb_populate_record(null::wait_request, p_request));
        when 'charge_wait' then return charge_wait(call, jsonb_populate_record(null::charge_wait_request, p_request));
        when 'confirm_units' then return confirm_units(call, jsonb_populate_record(null::confirm_units_request, p_request));
        else execute format(
            case when p_request is null then 'select * from %I($1)'
                 else 'select * from %I($1, jsonb_populate_record(null::%I, $2))' end,
            call.operation, call.operation || '_request') into v_reply using call, p_request;
    end case;
    return v_reply;
end $$;

create function report_failure(call call, p_code text, p_message text) returns reply
language plpgsql as $$
declare
    v_reply reply;
begin
    if p_code <> '55P03' then
        raise warning 'a call of % failed: %', call.operation, p_message;
    end if;
    v_reply.body := json_build_object('code', p_code, 'message', p_message);
    return v_reply;
end $$;

create function is_decided(p_reply reply) returns boolean
language sql immutable as $$
    select p_reply.refused is not null and num_nonnulls(p_reply.body, p_reply.granted, p_reply.renewed, p_reply.released) > 0
$$;
