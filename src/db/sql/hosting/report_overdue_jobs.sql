-- Queues the mail for one batch of jobs that have become overdue or have recovered, and returns their number. `alerted`
-- says whether a job was last reported as overdue, so its index finds only the jobs whose state has changed.
create function report_overdue_jobs(p_mails_per_day integer) returns integer
language plpgsql as $$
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
