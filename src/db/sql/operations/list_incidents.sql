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
