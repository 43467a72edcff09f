-- A resource's policy and its freeze.

create type get_policy_request as (resource text);

create function get_policy(call call, request get_policy_request) returns reply
language plpgsql as $$
declare
    caller standing := read_standing(call);
    res resources;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    select * into res from resources where project_id = call.project_id and name = request.resource;
    return answer(caller, policy_json(res, request.resource));
end $$;

create type set_policy_request as (
    resource text, capacity integer, max_hold_seconds integer, lock_delay_seconds integer, expect_every_seconds integer
);

create type update_policy_request as (
    resource text, capacity integer, max_hold_seconds integer, lock_delay_seconds integer, expect_every_seconds integer,
    named text[], -- the fields that the caller sent, including those sent as null
    shown text
);

create type delete_policy_request as (resource text);

create function update_policy(call call, request update_policy_request) returns reply
language plpgsql as $$
declare
    res resources := lock_resource(call.project_id, request.resource);
    caller standing := read_standing(call);
begin
    if has_changed(request.shown, policy_facts(caller, res.name, request.capacity, request.max_hold_seconds)) then
        perform discard_if_unused(res);
        return refuse_changed(caller);
    end if;
    return set_policy(call, (
        request.resource,
        case when 'capacity' = any (request.named) then request.capacity else res.pinned_capacity end,
        case when 'max_hold_seconds' = any (request.named) then request.max_hold_seconds else res.max_hold_seconds end,
        case when 'lock_delay_seconds' = any (request.named) then request.lock_delay_seconds else res.lock_delay_seconds end,
        case when 'expect_every_seconds' = any (request.named) then request.expect_every_seconds
             else expected_every(res.project_id, res.name) end));
end $$;

create function delete_policy(call call, request delete_policy_request) returns reply
language sql as $$ select set_policy(call, (request.resource, null, null, null, null)) $$;

create function set_policy(call call, request set_policy_request) returns reply
language plpgsql as $$
declare
    res resources := lock_resource(call.project_id, request.resource);
    caller standing := read_standing(call);
    v_before json := policy_json(res, request.resource);
    v_refusal reply;
    v_unpins boolean;
begin
    if caller.refusal is not null then
        v_refusal := refuse_caller(caller);
    elsif coalesce(request.capacity, request.max_hold_seconds, request.lock_delay_seconds, request.expect_every_seconds) is not null then
        v_refusal := refuse_new_rule(res, caller, 'policy');
    end if;
    if v_refusal.refused then
        perform discard_if_unused(res);
        return v_refusal;
    end if;
    -- Settle first, so that leases that have already expired keep the old lock delay.
    perform settle(res, caller);
    v_unpins := res.pinned_capacity is not null and request.capacity is null;
    update resources
    set pinned_capacity = request.capacity,
        max_hold_seconds = request.max_hold_seconds,
        lock_delay_seconds = request.lock_delay_seconds,
        unpinned_at = case when v_unpins then clock_timestamp() else unpinned_at end,
        capacity_is_open = v_unpins or (capacity_is_open and request.capacity is null),
        -- A semaphore in use stays at its last pinned size until a caller names another.
        capacity = case when mode = 'semaphore' then coalesce(request.capacity, capacity) else capacity end
    where project_id = call.project_id and name = request.resource
    returning * into res;
    perform set_expectation(res, request.expect_every_seconds, caller.now);
    perform wake(res, caller);
    perform discard_if_unused(res);
    perform audit_policy(call, request.resource, v_before, policy_json(res, request.resource));
    return answer(caller, policy_json(res, request.resource));
end $$;

-- Refuses a new policy or freeze, or returns null if the name may have one. `p_rule` is the word for the message.
create function refuse_new_rule(res resources, caller standing, p_rule text) returns reply
language plpgsql as $$
begin
    if is_kept(res) then
        return null;
    elsif strpos(res.name, '*') > 0 and res.last_token = 0 then
        return refuse(caller, 'INVALID_REQUEST', format(
            'a %s is for one name, and * is no pattern; set one on each name in full. '
            'If a name really has a *, acquire it once first', p_rule), 'resource');
    elsif caller.monthly_units is not null then
        -- Policies and freezes cost no units and are never swept, so their number is limited. The
        -- lock makes the count exact.
        perform from projects where id = res.project_id for no key update;
        if exists (select from kept_names(res.project_id, '', 1000) offset 999) then
            return refuse(caller, 'FORBIDDEN',
                          'a project with a monthly quota can have 1,000 policies and frozen names; remove one first');
        end if;
    end if;
    return null;
end $$;

-- Records each field that has changed, with what it was before.
create function audit_policy(call call, p_resource text, p_before json, p_after json) returns void
language plpgsql as $$
declare
    v_detail jsonb;
begin
    select jsonb_object_agg(key, value) || jsonb_object_agg('previous_' || key, p_before -> key) into v_detail
    from jsonb_each(p_after::jsonb) where value <> p_before::jsonb -> key;
    if v_detail is not null then
        perform audit(call.project_id, actor_of(call),
                      case when jsonb_strip_nulls(p_after::jsonb) - 'resource' = '{}' then 'policy.delete' else 'policy.update' end,
                      p_resource, v_detail);
    end if;
end $$;

-- The first interval counts from now. A changed interval counts from the last completion, so that
-- changing it does not restart the count.
create function set_expectation(res resources, p_every_seconds integer, p_now timestamptz) returns void
language plpgsql as $$
begin
    if p_every_seconds is null then
        delete from expectations where project_id = res.project_id and resource = res.name;
    else
        insert into expectations (project_id, resource, every_seconds, set_at, due_at)
        values (res.project_id, res.name, p_every_seconds, p_now, greatest(p_now, res.last_completed_at) + seconds(p_every_seconds))
        on conflict (project_id, resource) do update
        set every_seconds = excluded.every_seconds,
            due_at = coalesce(res.last_completed_at, expectations.set_at) + seconds(p_every_seconds)
        where expectations.every_seconds <> excluded.every_seconds;
    end if;
end $$;

-- The first `p_limit` names under the prefix that have a policy or a freeze, in order.
create function kept_names(p_project uuid, p_prefix text, p_limit integer) returns setof text
language sql stable as $$
    (select name from resources res
     where project_id = p_project and name >= p_prefix and name < prefix_end(p_prefix) and has_rules(res)
     order by name limit p_limit)
    union
    (select resource from expectations
     where project_id = p_project and resource >= p_prefix and resource < prefix_end(p_prefix)
     order by resource limit p_limit)
    order by 1 limit p_limit
$$;

create type freeze_resource_request as (resource text, reason text, shown text);

create type unfreeze_resource_request as (resource text, shown text);

-- Freezing a frozen name changes only its reason, so the call is safe to repeat.
create function freeze_resource(call call, request freeze_resource_request) returns reply
language plpgsql as $$
declare
    res resources := lock_resource(call.project_id, request.resource);
    caller standing := read_standing(call);
    v_refusal reply := case when caller.refusal is not null then refuse_caller(caller)
                            when has_changed(request.shown, freeze_facts(caller, res.name)) then refuse_changed(caller)
                            else refuse_new_rule(res, caller, 'freeze') end;
begin
    if v_refusal.refused then
        perform discard_if_unused(res);
        return v_refusal;
    end if;
    if not is_frozen(res) or request.reason <> coalesce(res.frozen ->> 'reason', '') then
        res := set_freeze(res, jsonb_build_object('reason', request.reason, 'at', caller.now, 'by', actor_of(call)));
        perform audit(call.project_id, actor_of(call), 'resource.freeze', res.name, jsonb_build_object('reason', request.reason));
    end if;
    return answer(caller, json_build_object('status', 'FROZEN', 'resource', res.name, 'frozen', frozen_json(res, caller)));
end $$;

create function unfreeze_resource(call call, request unfreeze_resource_request) returns reply
language plpgsql as $$
declare
    res resources := lock_known_resource(call.project_id, request.resource);
    caller standing := read_standing(call);
    v_lifted jsonb := res.frozen;
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif has_changed(request.shown, freeze_facts(caller, request.resource)) then
        return refuse_changed(caller);
    end if;
    if is_frozen(res) then
        res := set_freeze(res, null);
        perform wake(res, caller), discard_if_unused(res);
        perform audit(call.project_id, actor_of(call), 'resource.unfreeze', res.name, jsonb_build_object('reason', v_lifted -> 'reason'));
    end if;
    return answer(caller, json_build_object('status', 'UNFROZEN', 'resource', request.resource, 'was_frozen', v_lifted is not null));
end $$;

create function set_freeze(res resources, p_frozen jsonb) returns resources
language plpgsql as $$
begin
    update resources set frozen = p_frozen, revision = revision + 1
    where project_id = res.project_id and name = res.name returning * into res;
    perform announce_change(res);
    return res;
end $$;

create function is_frozen(res resources) returns boolean
language sql immutable as $$ select res.frozen is not null $$;

-- A freeze never ends by itself, so this is only a time to try again. Null if the name is not frozen.
create function frozen_retry_at(res resources, caller standing) returns timestamptz
language sql stable as $$ select case when is_frozen(res) then caller.now + interval '60 seconds' end $$;

create function frozen_json(res resources, caller standing) returns jsonb
language sql immutable as $$
    select case when caller.is_admin then res.frozen else jsonb_set(res.frozen, '{by,id}', 'null') end
$$;

create function frozen_message(res resources) returns text
language sql immutable as $$
    select 'the resource is frozen' || coalesce(' (' || (res.frozen ->> 'reason') || ')', '')
           || '; nothing is granted until an admin unfreezes it'
$$;
