create type renew_many_request as (lease_ids uuid[], ttl_seconds integer);

create function renew_many(call call, request renew_many_request) returns reply
language plpgsql as $$
declare
    v_leases uuid[] := request.lease_ids;
    v_locked resources[] := lock_resources_of(call.project_id, v_leases);
    caller standing := read_standing(call.project_id, call.key_id);
    v_entries json;
    v_ended uuid[];
    v_ended_on text[];
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif not caller.free_renewals and not charge(caller, (cardinality(v_leases) + 99) / 100, true) then
        return refuse_over_quota(caller);
    end if;
    with named as materialized (
        select *, case when refusal is null and reason is null then greatest(expires_at, least(
                      caller.now + seconds(coalesce(request.ttl_seconds, ttl_seconds)), hold_limit)) end as renewed_until
        from named_leases(caller.project_id, caller.prefix, caller.now, v_leases, v_locked)),
    renewed as (
        update leases set expires_at = named.renewed_until, renewals = renewals + 1, last_renewed_at = caller.now
        from named where leases.ctid = named.row_id and named.renewed_until is not null)
    select json_agg(entry order by rank),
           array_agg(entry.lease_id) filter (where entry.status = 'EXPIRED'),
           array_agg(resource) filter (where entry.status = 'EXPIRED')
    into v_entries, v_ended, v_ended_on
    from named, lateral (
        select lease_id, coalesce(refusal, case when reason is null then 'RENEWED' else 'EXPIRED' end) as status,
               case when refusal is null then token::text end as fencing_token, renewed_until as expires_at,
               coalesce(ms_between(caller.now, renewed_until), 0) as valid_for_ms,
               renewed_until is not null and coalesce(renewed_until < hold_limit, true) as renewable,
               case when refusal is null then reason end as reason, false as replayed,
               lease_refusal_message(refusal) as message) entry;
    if v_ended is not null then
        perform settle(res, caller.now) from locked_among(v_locked, v_ended_on) res;
        perform count_stale_attempt(caller, id, 'renew', null) from unnest(v_ended) id;
    end if;
    return answer(caller, json_build_object('leases', v_entries));
end $$;
