-- A batch with a `count` takes that many names from a pool. It reads the pool with no lock and locks only the names
-- that it picks, so that no renewal waits while a thousand names are read.

create type pool_name as (
    name text,
    position integer,
    state text, -- 'free', 'busy', 'completed' or 'exhausted'
    free_at timestamptz, -- since when it is free, or when to try again; null if it is free and has no lease on record
    used_at timestamptz -- from the name's row in `progress`
);

create function acquire_some(call call, request acquire_batch_request) returns reply
language plpgsql as $$
declare
    caller standing;
    v_pool pool_name[];
    v_receipt receipts;
    v_wanted integer;
    v_free text[];
    v_picked text[];
    v_locked resources[];
    v_changed text[];
    v_reply reply;
begin
    for round in 1..1000 loop
        if (cardinality(v_free) >= v_wanted and v_wanted > 0) is not true then
            caller := read_standing(call);
            if caller.refusal is not null then
                return refuse_caller(caller);
            end if;
            v_pool := read_pool(caller, request, request.resources);
            -- The receipt is read after the pool, since the pool may show leases that a copy of
            -- this request has just been granted.
            v_receipt := find_receipt(call, request.request_id);
            if v_receipt.request_id is not null then
                return replay_some(call, request, caller, v_receipt);
            end if;
            v_free := array(select name from unnest(v_pool) where state = 'free' order by free_at nulls first, position);
            v_wanted := least(request.count, cardinality(v_free) + cardinality(names_in_state(v_pool, 'busy')));
            if cardinality(v_free) < v_wanted then
                return deny_some(caller, v_pool, v_wanted);
            end if;
        end if;

        -- If no work is left, the exhausted names are locked, since the reply states that their last leases have ended.
        v_picked := case when v_wanted = 0 then names_in_state(v_pool, 'exhausted')
                         else array(select name from unnest(v_pool) where name = any (v_free[:v_wanted])) end;
        begin
            v_locked := lock_resources(call.project_id, v_picked);
            caller := read_standing(call);
            v_changed := array(select name from unnest(read_pool(caller, request, v_picked))
                               where state <> case when v_wanted = 0 then 'exhausted' else 'free' end);
            if caller.refusal is not null or (find_receipt(call, request.request_id)).request_id is not null then
                v_free := null;
            elsif cardinality(v_changed) = 0 then
                v_reply := decide_some(call, request, v_locked, caller, v_wanted);
                perform note_passed_over(caller, request, v_pool) where v_reply.units_charged is not null;
                return v_reply;
            end if;
            -- Only a rollback releases the locks. They must go, since the next names picked may
            -- come earlier in the order of locks.
            raise sqlstate 'FP100';
        exception when sqlstate 'FP100' then
            v_free := array(select name from unnest(v_free) name where name <> all (v_changed));
        end;
    end loop;
    raise exception 'other calls took the names that a batch had picked 1,000 times';
end $$;

-- Stable, so that all of it comes from one snapshot. New names are granted first, so it stops once it has found enough
-- new names, plus a few in case other calls take some.
create function read_pool(caller standing, request acquire_batch_request, p_names text[]) returns pool_name[]
language plpgsql stable as $$
declare
    v_pool pool_name[] := '{}';
    v_one pool_name;
    v_new integer := 0;
    v_new_free_at timestamptz := (project_pause(caller)).until;
begin
    for v_one in
        select asked.name, asked.position,
               coalesce(tried.state, case when slot.free_at > caller.now then 'busy' else 'free' end), slot.free_at, tried.used_at
        from unnest(p_names) with ordinality asked (name, position)
        left join lateral (
            select case when completed_token is not null then 'completed'
                        when attempts >= request.max_attempts and is_exhausted(progress, request.max_attempts, caller.now)
                            then 'exhausted' end as state, used_at
            from progress
            where request.unless_completed and project_id = caller.project_id and resource = asked.name
              and run_id = coalesce(request.run_id, '') offset 0) tried on true
        left join lateral (
            select true as has_row, greatest(
                coalesce((select max(slot_frees_at(lease, res, caller)) from leases lease
                          where project_id = caller.project_id and resource = asked.name and holds_slot
                            and slot_frees_at(lease, res, caller) > caller.now),
                         (select least(slot_due_at(lease, res), caller.now) from leases lease
                          where project_id = caller.project_id and resource = asked.name and token <= res.last_token
                          order by token desc limit 1)),
                frozen_retry_at(res, caller),
                case when caller.may_pause then (find_pause(res, caller)).until end,
                case when res.pinned_capacity > 1 then caller.now + interval '60 seconds' end,
                case when has_queue(res) and cardinality(queue_head(res, null)) > 0 then caller.now + interval '1 second' end) as free_at
            from resources res where tried.state is null and project_id = caller.project_id and name = asked.name offset 0) known on true,
        lateral (select case when known.has_row then known.free_at else v_new_free_at end as free_at) slot
    loop
        v_pool := v_pool || v_one;
        v_new := v_new + (v_one.state = 'free' and v_one.free_at is null)::integer;
        exit when v_new = request.count + 8;
    end loop;
    return v_pool;
end $$;

create function names_in_state(p_pool pool_name[], p_state text) returns text[]
language sql immutable as $$ select array(select name from unnest(p_pool) where state = p_state) $$;

-- `p_locked` has the free names to grant. If `p_wanted` is 0, it has the exhausted names.
create function decide_some(call call, request acquire_batch_request, p_locked resources[], caller standing, p_wanted integer)
returns reply
language plpgsql as $$
begin
    caller := charge(caller, greatest(p_wanted, 1));
    if caller.units_charged is null then
        perform discard_if_unused(res) from unnest(p_locked) res;
        return refuse_over_quota(caller);
    elsif p_wanted > 0 then
        perform settle(res, caller) from unnest(p_locked) res where last_token > 0;
        return grant_batch(call, request, p_locked, caller);
    end if;
    perform record_exhaustion(res, caller, find_progress(project_id, name, request.run_id), request.max_attempts)
    from unnest(p_locked) res;
    return refuse_with(caller, json_build_object(
        'status', 'COMPLETED', 'exhausted', array(select name from unnest(p_locked)),
        'message', case cardinality(p_locked)
            when 0 then 'every one of the resources has been completed; there is nothing to do'
            else format('nothing is left to do, but %s of the resources used all their attempts and are not completed',
                        cardinality(p_locked)) end));
end $$;

create function deny_some(caller standing, p_pool pool_name[], p_wanted integer) returns reply
language plpgsql as $$
declare
    v_free integer := cardinality(names_in_state(p_pool, 'free'));
    -- When this busy name becomes free, enough names will be free.
    v_awaited pool_name := (select busy from unnest(p_pool) busy where state = 'busy'
                            order by free_at, position offset p_wanted - v_free - 1 limit 1);
    res resources := (select known from resources known where project_id = caller.project_id and name = v_awaited.name);
    v_pause pause := case when caller.may_pause then find_pause(res, caller) end;
begin
    if is_roll_call(v_pause) then
        return refuse_during_roll_call(caller, v_pause);
    end if;
    caller := charge(caller, 1);
    if caller.units_charged is null then
        return refuse_over_quota(caller);
    end if;
    res.name := v_awaited.name;
    return deny_batch(caller, res, names_in_state(p_pool, 'busy'), v_pause, v_awaited.free_at, format(
        'too few of the resources are free (%s, of %s that are needed), so none was granted; try again later', v_free, p_wanted));
end $$;

create function replay_some(call call, request acquire_batch_request, caller standing, p_receipt receipts) returns reply
language plpgsql as $$
declare
    v_locked resources[];
begin
    if is_another_request(p_receipt, call) then
        return refuse_reused_request(caller);
    end if;
    v_locked := lock_resources(call.project_id, array_remove(array(
        select (select resource from leases where project_id = call.project_id and id = granted.id)
        from unnest(p_receipt.lease_ids) granted (id)), null));
    caller := read_standing(call);
    return case when caller.refusal is not null then refuse_caller(caller) else replay_batch(request, v_locked, caller, p_receipt) end;
end $$;

-- Marks the progress of the finished names as used, so that it is not swept. Their resources are not locked, so this
-- runs last and skips locked rows.
create function note_passed_over(caller standing, request acquire_batch_request, p_pool pool_name[]) returns void
language plpgsql as $$
begin
    update progress set used_at = caller.now where ctid = any (array(
        select (select ctid from progress
                where project_id = caller.project_id and resource = finished.name and run_id = coalesce(request.run_id, '')
                for update skip locked)
        from unnest(p_pool) finished
        where state in ('completed', 'exhausted') and next_used_at(finished.used_at, caller.now) <> finished.used_at));
end $$;
