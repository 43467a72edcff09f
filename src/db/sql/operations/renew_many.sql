create type renew_many_request as (lease_ids uuid[], ttl_seconds integer);

create function renew_many(call call, request renew_many_request) returns reply
language plpgsql as $$
declare
    v_leases uuid[] := request.lease_ids;
    v_locked resources[] := lock_resources_of(call.project_id, v_leases);
    caller standing := read_standing(call);
    v_entries json;
    v_ended uuid[];
    v_ended_on text[];
    v_unrecorded integer[][]; -- pairs of a lease's position and a TTL that its resource has yet to record
begin
    if caller.refusal is not null then
        return refuse_caller(caller);
    elsif not caller.free_renewals then
        caller := charge(caller, (cardinality(v_leases) + 99) / 100, true);
        if caller.units_charged is null then
            return refuse_over_quota(caller);
        end if;
    end if;
    with named as materialized (
        select *, case when refusal is null and reason is null then greatest(expires_at, least(
                      caller.now + seconds(coalesce(request.ttl_seconds, ttl_seconds)), hold_limit)) end as renewed_until,
               claim_seconds(coalesce(request.ttl_seconds, ttl_seconds), max_hold_seconds, lock_delay_seconds) as claim_seconds
        from named_leases(caller.project_id, caller.prefix, caller.now, v_leases, v_locked)),
    renewed as (
        update leases set expires_at = named.renewed_until, renewals = renewals + 1, last_renewed_at = caller.now
        from named where leases.ctid = named.row_id and named.renewed_until is not null)
    select json_agg(entry order by rank),
           array_agg(entry.lease_id) filter (where entry.status = 'EXPIRED'),
           array_agg(resource) filter (where entry.status = 'EXPIRED'),
           array_agg(array[rank::integer, claim_seconds])
               filter (where renewed_until is not null and not is_ttl_recorded(ttls, claim_seconds, caller.now))
    into v_entries, v_ended, v_ended_on, v_unrecorded
    from named, lateral (
        select lease_id, coalesce(refusal, case when reason is null then 'RENEWED' else 'EXPIRED' end) as status,
               case when refusal is null then token::text end as fencing_token, renewed_until as expires_at,
               coalesce(ms_between(valid_from(granted_at, renewed_until, caller.now, ttls, claim_seconds), renewed_until), 0)
                   as valid_for_ms,
               renewed_until is not null and coalesce(renewed_until < hold_limit, true) as renewable,
               case when refusal is null then reason end as reason, false as replayed,
               lease_refusal_message(refusal) as message) entry;
    if v_unrecorded is not null then
        perform record_ttl(v_locked[position], longest, caller.now) from (
            select min(v_unrecorded[pair][1]) as position, max(v_unrecorded[pair][2]) as longest
            from generate_subscripts(v_unrecorded, 1) pair group by (v_locked[v_unrecorded[pair][1]]).name) names;
    end if;
    if v_ended is not null then
        perform settle(res, caller) from locked_among(v_locked, v_ended_on) res;
        perform count_stale_attempt(caller, id, 'renew') from unnest(v_ended) id;
    end if;
    return answer(caller, json_build_object('leases', v_entries));
end $$;
