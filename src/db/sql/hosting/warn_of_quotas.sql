-- Queues the quota warnings that are due for one batch of owned projects. A project that passed 80% and 100% at once
-- gets only the second warning. Returns the `p_after` for the next batch, or null at the end.
create function warn_of_quotas(p_after uuid) returns json
language plpgsql as $$
declare
    v_now timestamptz := clock();
    v_batch uuid[] := array(
        select project_id from project_owners where project_id > p_after order by project_id limit 2000);
begin
    with used as materialized (
        select id, name, (select plans from plans where name = project.plan) as plan, (sum_usage(id, v_now)).units
        from projects project where id = any (v_batch) and deleted_at is null),
    reached as (
        select id, name, (plan).monthly_units, (plan).free_renewals, units, percent
        from used join (values (80), (100)) mark (percent) on units * 100 >= (plan).monthly_units * percent
        where units > 0),
    fresh as (
        insert into quota_warnings (project_id, period, monthly_units, percent)
        select id, utc_month(v_now), monthly_units, percent from reached order by id, percent
        on conflict do nothing returning project_id, percent)
    insert into outbox (id, recipient, kind, details, due_at, expires_at)
    select gen_random_uuid(), email_of(owner_of(reached.id)), 'quota',
           jsonb_build_object('project_id', reached.id, 'project_name', reached.name, 'percent', reached.percent,
                              'monthly_units', reached.monthly_units, 'resets_at', next_utc_month(v_now),
                              'units_used', reached.units, 'free_renewals', reached.free_renewals),
           v_now, next_utc_month(v_now)
    from reached join fresh on fresh.project_id = reached.id and fresh.percent = reached.percent
    where reached.percent = 100 or reached.units < reached.monthly_units;
    return to_json(v_batch[2000]);
end $$;
