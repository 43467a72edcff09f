-- With neither a key nor an account, the actor is the operator on the command line.
create function actor_json(p_project uuid, p_key uuid, p_account uuid) returns jsonb
language plpgsql stable as $$
begin
    if p_key is not null then
        return jsonb_build_object('kind', 'key', 'id', p_key,
                                  'name', (select name from api_keys where id = p_key));
    elsif p_account is null or is_operator(p_account) then
        return jsonb_build_object('kind', 'operator', 'id', null, 'name', 'operator');
    end if;
    return jsonb_build_object('kind', 'account', 'id', p_account,
                              'name', coalesce((select email from accounts where id = p_account), 'a deleted account'));
end $$;

create function actor_of(call call) returns jsonb
language sql stable as $$ select actor_json(call.project_id, call.key_id, call.account_id) $$;

-- Records a change, in the change's own transaction. The counter is last in the order of locks, so
-- the caller must take no lock after this.
create function audit(p_project uuid, p_actor jsonb, p_action text, p_resource text, p_detail jsonb) returns void
language plpgsql as $$
declare
    v_number bigint;
    -- Changes cost no units, so only this limit bounds the number of a project's entries.
    v_kept integer := (select case when plan.monthly_units is null then 100000 else 10000 end
                       from projects project join plans plan on plan.name = project.plan where project.id = p_project);
begin
    insert into audit_counters as counter values (p_project, 1)
    on conflict (project_id) do update set last_number = counter.last_number + 1
    returning last_number into v_number;
    insert into audit_entries (project_id, number, at, actor, action, resource, detail)
    values (p_project, v_number, clock(), p_actor, p_action, p_resource, p_detail);
    -- Each new entry deletes up to two old entries, so the trail shrinks after the project's limit is lowered.
    delete from audit_entries where ctid = any (array(
        select ctid from audit_entries where project_id = p_project and number <= v_number - v_kept
        order by number limit 2 for update skip locked));
end $$;

-- A change to the project itself, by an account or the operator.
create function audit_project(p_project uuid, p_account uuid, p_action text, p_detail jsonb) returns void
language sql as $$ select audit(p_project, actor_json(p_project, null, p_account), p_action, null, p_detail) $$;

-- `p_key` is a key as the API shows it.
create function key_detail(p_key json) returns jsonb
language sql immutable as $$ select p_key::jsonb - array['status', 'created_at', 'created_by', 'last_used_at', 'revoked_at'] $$;

create function audit_json(entry audit_entries) returns json
language sql stable as $$
    select json_build_object('at', entry.at, 'actor', entry.actor, 'action', entry.action, 'resource', entry.resource, 'detail', entry.detail)
$$;
