create type release_many_request as (lease_ids uuid[]);

create function release_many(call call, request release_many_request) returns reply
language plpgsql as $$
declare
    v_leases uuid[] := request.lease_ids;
    v_locked resources[] := lock_resources_of(call.project_id, v_leases);
    caller standing := read_standing(call);
    v_entries json;
    v_released uuid[];
    v_released_on text[];
    v_ended uuid[];
    v_ended_on text[];
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    end if;
    -- As in a single release, a revoked lease's slot is freed too.
    with named as materialized (
        select * from named_leases(caller.project_id, caller.prefix, caller.now, v_leases, v_locked)),
    released as (
        update leases
        set end_reason = coalesce(end_reason, 'released'), ended_at = coalesce(ended_at, caller.now),
            holds_slot = false, slot_free_at = caller.now
        where ctid = any (array(select row_id from named where refusal is null and coalesce(reason = 'revoked', true)))
          and unindexed(holds_slot) and (slot_free_at is null or slot_free_at > caller.now)
        returning resource)
    select json_agg(json_build_object(
               'lease_id', lease_id,
               'status', coalesce(refusal, case when reason is null then 'RELEASED' else 'NOT_ACTIVE' end),
               'reason', case when refusal is null then reason end, 'replayed', false,
               'message', lease_refusal_message(refusal)) order by rank),
           array_agg(lease_id) filter (where refusal is null and reason is null),
           array(select resource from released),
           array_agg(lease_id) filter (where refusal is null and reason <> 'released'),
           array_agg(resource) filter (where refusal is null and reason <> 'released')
    into v_entries, v_released, v_released_on, v_ended, v_ended_on
    from named;
    if v_ended_on is not null then
        perform settle(res, caller) from locked_among(v_locked, v_ended_on) res;
        perform count_stale_attempt(caller, id, 'release') from unnest(v_ended) id;
    end if;
    if exists (select from unnest(v_locked) where last_failed_token is not null) then
        perform resolve_failure(caller.project_id, id) from unnest(v_released) id;
    end if;
    perform void_slot_count(res.project_id, res.name), wake(res, caller), announce_change(res)
    from locked_among(v_locked, v_released_on) res
    where has_queue(res) or has_watchers(res) or has_observers(res) or taken_slots is not null;
    return answer(caller, json_build_object('leases', v_entries));
end $$;
