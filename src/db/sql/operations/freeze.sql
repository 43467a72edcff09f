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
