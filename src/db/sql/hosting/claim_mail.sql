-- Claims the mail that is due first, for longer than sending can take. If the mail carries a link, the link is made
-- now, so that it is still fresh after an outage. Unknown kinds of mail are left for the later release that queued
-- them.
create function claim_mail(p_link_hash bytea, p_link_seconds integer) returns json
language plpgsql as $$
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
