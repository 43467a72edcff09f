-- The outbox, and the alerts that nodes put into it.

-- Claims the mail that is due first, for longer than sending can take. If the mail carries a link, the link is made
-- now, so that it is still fresh after an outage. Unknown kinds of mail are left for the later release that queued
-- them.
create function claim_mail(p_link_hash bytea, p_link_seconds integer) returns json
language plpgsql @entry_point@ as $$
declare
    v_now timestamptz := clock();
    mail outbox;
begin
    update outbox set attempts = attempts + 1, due_at = v_now + interval '2 minutes'
    where id = (select id from outbox where due_at <= v_now and expires_at > v_now
                  and kind in ('sign_up', 'sign_in', 'invitation', 'team', 'account', 'quota',
                               'job_overdue', 'job_recovered', 'job_mail_limit')
                order by due_at limit 1 for update skip locked)
    returning * into mail;
    if not found then
        return null;
    end if;
    if mail.kind in ('sign_up', 'sign_in') then
        insert into links (secret_hash, mail_id, email, project_name, return_path, expires_at)
        values (p_link_hash, mail.id, mail.recipient, mail.details ->> 'project_name', mail.details ->> 'return_path',
                v_now + seconds(p_link_seconds));
    elsif mail.kind = 'invitation' then
        update invitations set secret_hash = p_link_hash where id = mail.id;
    end if;
    return json_build_object('id', mail.id, 'recipient', mail.recipient, 'expires_at', mail.expires_at,
                             'topic', mail.details || jsonb_build_object('kind', mail.kind));
end $$;

-- Schedules another try of a mail. The delay doubles each time, up to `p_longest_pause` seconds. If that is null, the
-- mail is removed from the outbox.
create function settle_mail(p_mail uuid, p_longest_pause integer) returns void
language sql @entry_point@ as $$
    update outbox set due_at = clock() + seconds(least(1 << least(attempts - 1, 12), p_longest_pause))
    where id = p_mail and p_longest_pause is not null;
    delete from outbox where id = p_mail and p_longest_pause is null;
$$;

-- Queues the quota warnings that are due for one batch of owned projects. A project that passed 80% and 100% at once
-- gets only the second warning. Returns the `p_after` for the next batch, or null at the end.
create function warn_of_quotas(p_after uuid) returns json
language plpgsql @entry_point@ as $$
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

-- Queues the mail for one batch of jobs that have become overdue or have recovered, and returns their number. `alerted`
-- says whether a job was last reported as overdue, so its index finds only the jobs whose state has changed.
create function report_overdue_jobs(p_mails_per_day integer) returns integer
language plpgsql @entry_point@ as $$
declare
    v_now timestamptz := clock();
    job expectations;
    v_reported integer := 0;
begin
    -- One node at a time, since two nodes could lock the projects' mail counts in different orders.
    if not pg_try_advisory_xact_lock(1718644323, 20) then
        return 0;
    end if;
    -- The batch is small, because a completion waits for its job's row until this commits.
    for job in
        select * from (select * from expectations where alerted = true and due_at > v_now
                       order by due_at limit 25 for update skip locked) recovered
        union all
        select * from (select * from expectations where alerted = false and due_at <= v_now
                       order by due_at limit 25 for update skip locked) overdue
    loop
        update expectations set alerted = not job.alerted where project_id = job.project_id and resource = job.resource;
        perform queue_job_mail(job, p_mails_per_day);
        v_reported := v_reported + 1;
    end loop;
    return v_reported;
end $$;

-- Past the day's limit, one last mail says that the rest are left out.
create function queue_job_mail(job expectations, p_mails_per_day integer) returns void
language plpgsql as $$
declare
    v_project_name text := (select name from projects where id = job.project_id and deleted_at is null);
    v_recipients text[] := array(select alert_recipients(job.project_id));
    v_kind text := case when job.alerted then 'job_recovered' else 'job_overdue' end;
    res resources;
    v_wait bigint;
begin
    if v_project_name is null or cardinality(v_recipients) = 0 then
        return;
    end if;
    v_wait := throttle('job mail ' || job.project_id, p_mails_per_day, interval '24 hours');
    if v_wait is not null then
        if throttle('job mail limit ' || job.project_id, 1, seconds(v_wait::integer)) is not null then
            return;
        end if;
        v_kind := 'job_mail_limit';
    end if;
    select * into res from resources where project_id = job.project_id and name = job.resource;
    insert into outbox (id, recipient, kind, details, due_at, expires_at)
    select gen_random_uuid(), recipient, v_kind,
           jsonb_build_object(
               'project_id', job.project_id, 'project_name', v_project_name, 'resource', job.resource,
               'every_seconds', job.every_seconds, 'due_at', job.due_at,
               'last_completed_at', res.last_completed_at,
               'cause', case when not job.alerted then overdue_cause(res, clock()) end,
               'mails_per_day', p_mails_per_day, 'resumes_at', clock() + seconds(v_wait::integer)),
           clock(), clock() + interval '72 hours'
    from unnest(v_recipients) recipient;
end $$;

create function alert_recipients(p_project uuid) returns setof text
language sql stable as $$
    select email_of(account_id) from project_owners where project_id = p_project
    union
    select email_of(account_id) from project_members where project_id = p_project and role = 'admin'
$$;

create function is_outbox_full() returns boolean
language sql as $$ select exists (select from outbox order by due_at offset 10000) $$;
