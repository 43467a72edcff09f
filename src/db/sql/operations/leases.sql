-- Reading, verifying and revoking leases.

create type get_lease_request as (lease_id uuid);

create function get_lease(call call, request get_lease_request) returns reply
language plpgsql as $$
declare
    opened record := open_lease(call, request.lease_id);
    caller standing := opened.caller;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    end if;
    perform settle(opened.res, caller);
    return answer(caller, lease_json(opened.lease, caller, true));
end $$;

create type list_leases_request as (prefix text, agent_id text, "limit" integer, cursor text, page_bytes integer);

-- Live leases by resource and slot, after the position that a cursor named.
create function list_leases(call call, request list_leases_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_rows refcursor;
    v_position text := coalesce(request.cursor, '0:');
    v_after_slot integer := split_part(v_position, ':', 1);
    v_after_resource text := substr(v_position, strpos(v_position, ':') + 1);
    v_prefix text := narrower_prefix(request.prefix, caller.prefix);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    open v_rows for
        select case when lease.end_reason is null and lease.expires_at > caller.now
                     and (request.agent_id is null or lease.agent_id = request.agent_id)
                    then lease_json(lease, caller, false) end,
               lease.slot || ':' || lease.resource
        from leases lease
        where lease.project_id = call.project_id and lease.holds_slot
          and lease.resource >= greatest(v_prefix, v_after_resource collate "C") and lease.resource < prefix_end(v_prefix)
          and unindexed(lease.resource <> v_after_resource or lease.slot > v_after_slot)
        order by lease.resource, lease.slot;
    return answer(caller, page_json('leases', v_rows, request.limit, request.page_bytes));
end $$;

create type history_request as (resource text, "limit" integer, cursor text);

create function history(call call, request history_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    v_rows refcursor;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    open v_rows for
        select lease_json(lease, caller, false), lease.token::text from leases lease
        where lease.project_id = call.project_id and lease.resource = request.resource
          and lease.token < coalesce(request.cursor::bigint, 9007199254740992)
        order by lease.token desc;
    return answer(caller, page_json('leases', v_rows, request.limit));
end $$;

create type list_incidents_request as (prefix text, "limit" integer, cursor text);

-- Newest first, by the end of the lease.
create function list_incidents(call call, request list_incidents_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    return answer(caller, incidents_json(
        caller, narrower_prefix(request.prefix, caller.prefix), coalesce(request.cursor, prefix_end('')), request.limit));
end $$;

-- Stable, so that a lease is listed only once even if its expiry is recorded meanwhile.
create function incidents_json(caller standing, p_prefix text, p_before text, p_limit integer) returns json
language plpgsql stable as $$
declare
    v_most_rows integer := greatest(10 * p_limit, 1000);
    -- No index has the expiries that are not recorded yet, so this looks for them among the first 1,000 holders.
    v_found incidents[] := array(
        select (project_id, resource, token, position_of(lease))::incidents
        from (select lease, project_id, resource, token, end_reason, expires_at from leases lease
              where project_id = caller.project_id and holds_slot and resource >= p_prefix and resource < prefix_end(p_prefix)
              order by resource, slot limit 1000) holders
        where end_reason is null and expires_at <= caller.now);
    v_named incidents[];
    v_rows refcursor;
begin
    if p_prefix <> '' then
        v_named := array(
            select incident from incidents incident
            where project_id = caller.project_id and resource >= p_prefix and resource < prefix_end(p_prefix)
            order by resource, token limit v_most_rows + 1);
    end if;
    -- If the prefix has few incidents, all of them are used, since the project's newest incidents
    -- may all be outside the prefix.
    if cardinality(v_named) <= v_most_rows then
        v_found := v_found || v_named;
    else
        v_found := v_found || array(
            select incident from incidents incident where project_id = caller.project_id and position < p_before
            order by position desc limit case when p_prefix = '' then p_limit else v_most_rows end + 1);
    end if;
    open v_rows for
        select case when starts_with(resource, p_prefix) then (
                   select lease_json(lease, caller, false) from leases lease
                   where project_id = caller.project_id and resource = newest.resource and token = newest.token) end,
               position
        from (select * from unnest(v_found) where position < p_before order by position desc offset 0) newest;
    return page_json('leases', v_rows, p_limit);
end $$;

create type verify_request as (resource text, fencing_token bigint, paths text[], operation text);

create function verify(call call, request verify_request) returns reply
language plpgsql as $$
declare
    res resources := lock_known_resource(call.project_id, request.resource);
    caller standing := read_standing(call);
    lease leases;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    caller := charge(caller, 1);
    if caller.units_charged is null then
        return refuse_over_quota(caller);
    end if;
    select * into lease from leases where project_id = res.project_id and resource = res.name and token = request.fencing_token;
    if found and end_reason_at(lease, caller.now) is null then
        if request.paths is not null and not (lease.mode = 'exclusive'
                                              and coalesce(lease.cover @> cover_of(request.paths), true)) then
            return refuse_with(caller, json_build_object(
                'status', 'STALE', 'resource', request.resource,
                'message', 'the lease is live, but does not hold all of these paths exclusively; do not write to them'));
        end if;
        return answer(caller, json_build_object(
            'status', 'CURRENT', 'resource', request.resource, 'fencing_token', lease.token::text,
            'slot', shown_slot(lease.slot, lease.cover), 'expires_at', lease.expires_at,
            'valid_for_ms', ms_between(valid_from(lease.granted_at, lease.expires_at, caller.now, res.ttls, 0), lease.expires_at)));
    elsif found then
        perform note_stale_attempt(res, caller, lease.id, 'verify', null, request.operation);
    end if;
    return refuse_with(caller, json_build_object(
        'status', 'STALE', 'resource', request.resource, 'reason', end_reason_at(lease, caller.now),
        'message', 'no live lease on this resource has that token; do not go on with the work'));
end $$;

create type revoke_lease_request as (lease_id uuid, reason text, immediate boolean, shown text);

create function revoke_lease(call call, request revoke_lease_request) returns reply
language plpgsql as $$
declare
    opened record := open_lease(call, request.lease_id);
    caller standing := opened.caller;
    lease leases;
begin
    if (opened.refusal).refused then
        return opened.refusal;
    elsif has_changed(request.shown, lease_facts(caller, request.lease_id)) then
        return refuse_changed(caller);
    end if;
    lease := revoke_locked(call, opened.res, caller, request.lease_id, request.reason, request.immediate);
    return answer(caller, json_build_object(
        'status', case when lease.end_reason = 'revoked' then 'REVOKED' else 'NOT_ACTIVE' end,
        'lease_id', request.lease_id, 'available_at', lease.slot_free_at));
end $$;

-- For a lease whose resource is locked. Returns it as it is afterwards.
create function revoke_locked(call call, res resources, caller standing, p_lease uuid, p_reason text, p_immediate boolean)
returns leases
language plpgsql as $$
declare
    lease leases;
    v_action text;
begin
    perform settle(res, caller);
    -- The slot stays empty for as long as if the holder had stopped renewing, so the holder's deadline is still safe.
    update leases live
    set end_reason = 'revoked', ended_at = caller.now, revoke_reason = p_reason, revoked_by = actor_of(call),
        slot_free_at = slot_due_at(live, res)
    where project_id = call.project_id and id = p_lease and end_reason is null returning * into lease;
    if found then
        v_action := 'lease.revoke';
        insert into lease_ends values ('revoked', 1);
        perform record_incident(lease), announce_change(res);
    end if;
    if p_immediate then
        update leases set is_evicted = true
        where project_id = call.project_id and id = p_lease and unindexed(holds_slot);
        if found then
            v_action := coalesce(v_action, 'lease.free_slot');
            perform free_slot(res, caller, p_lease);
        end if;
    end if;
    select * into strict lease from leases where project_id = call.project_id and id = p_lease;
    if v_action is not null then
        perform audit(call.project_id, actor_of(call), v_action, res.name, jsonb_build_object(
            'agent_id', lease.agent_id, 'fencing_token', lease.token::text, 'reason', p_reason, 'immediate', p_immediate));
    end if;
    return lease;
end $$;
