-- Schedules another try of a mail. The delay doubles each time, up to `p_longest_pause` seconds. If that is null, the
-- mail is removed from the outbox.
create function settle_mail(p_mail uuid, p_longest_pause integer) returns void
language sql as $$
    update outbox set due_at = clock() + seconds(least(1 << least(attempts - 1, 12), p_longest_pause))
    where id = p_mail and p_longest_pause is not null;
    delete from outbox where id = p_mail and p_longest_pause is null;
$$;
