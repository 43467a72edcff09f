-- Progress has one table, and leases and tickets have their real mode. Migration 0008 has done
-- most of the work, so nothing here reads a whole table but the queues.

-- The nodes of 0.1.1 and earlier read the first in every call, and the second in every heartbeat. So
-- they answer 503 from here on, whatever functions they install.
alter table fencepost.plans rename column burst to burst_calls;
alter table fencepost.uptime rename to uptime_periods;

-- Sweeps change the first three without a resource's lock.
lock table fencepost.checkpoints, fencepost.completions, fencepost.runs, fencepost.leases, fencepost.tickets
in access exclusive mode;

delete from fencepost.progress where ctid = any (array(
    select (select ctid from fencepost.progress
            where project_id = changed.project_id and resource = changed.resource and run_id = changed.run_id)
    from fencepost.changed_progress changed));

insert into fencepost.progress
select earlier.* from fencepost.changed_progress changed, lateral (
    select * from fencepost.earlier_progress
    where project_id = changed.project_id and resource = changed.resource and run_id = changed.run_id offset 0) earlier;

drop view fencepost.earlier_progress;
drop table fencepost.checkpoints, fencepost.completions, fencepost.runs, fencepost.changed_progress;
drop function fencepost.note_changed_progress, fencepost.route_checkpoint, fencepost.route_completion, fencepost.skip_row;

drop trigger copy_incident on fencepost.leases;
drop function fencepost.copy_incident;

update fencepost.leases set mode = 'shared' where shared and mode = 'exclusive';
alter table fencepost.leases drop column shared;

alter table fencepost.tickets add column mode text;
update fencepost.tickets ticket set mode = case
    when shared then 'shared'
    when cover is not null then 'exclusive'
    else coalesce((select mode::text from fencepost.resources where project_id = ticket.project_id and name = ticket.resource),
                  'exclusive') end;
alter table fencepost.tickets alter column mode set not null, drop column shared;

-- Set when a pinned capacity is removed, until a caller names a capacity.
alter table fencepost.resources add column capacity_is_open boolean not null default false;
update fencepost.resources set capacity_is_open = true
where unpinned_token is not null and unpinned_token = last_token and pinned_capacity is null;
alter table fencepost.resources drop column unpinned_token;

-- A semaphore's recent count: a bit for each slot, and the time until which it holds. Null if there is none.
alter table fencepost.resources add column taken_slots bit(1000), add column slots_counted_until timestamptz;

-- Postgres parses a table's check anew for each statement, which was a twentieth of an acquire and its release.
alter table fencepost.leases drop constraint leases_check;

-- The operator's pause has always been the same for all projects.
update fencepost.recovery set paused_until = latest, overridden_at = now(), pause_number = 1
from (select max(paused_until) as latest from fencepost.projects) pauses where latest > now();
alter table fencepost.projects drop column paused_until;

-- Each statement is to have one index that suits it, so that its plan does not depend on statistics.
alter table fencepost.leases drop constraint leases_pkey, add constraint leases_pkey primary key using index leases_by_id;
alter table fencepost.usage drop constraint usage_pkey, add constraint usage_pkey primary key using index usage_by_generation;
alter table fencepost.api_keys drop constraint api_keys_pkey, drop constraint api_keys_id_key,
    add constraint api_keys_pkey primary key using index api_keys_by_id;
alter table fencepost.project_members drop constraint project_members_pkey, replica identity full;
drop index fencepost.project_owners_account, fencepost.project_members_account, fencepost.tickets_claim,
    fencepost.resources_with_policy;

-- A project that has changed hands can have its former owners' customers beside its present one.
alter table fencepost.stripe_customers drop constraint stripe_customers_project_id_key;

-- `seat_id` tells a node's waiting calls apart. It is private, since it can be the id of a future lease.
-- `waiter_id` is what others are shown, and is the same in all tickets of one request.
alter table fencepost.tickets rename column waiter_id to seat_id;
alter table fencepost.tickets
    add column waiter_id uuid not null default gen_random_uuid(),
    add column request_id text, -- or else the seat's id
    add column metadata json,
    add column supersede bigint;
update fencepost.tickets ticket set request_id = claim, waiter_id = shared.waiter_id
from (select ctid as row_id, first_value(waiter_id) over (partition by project_id, resource, place) as waiter_id
      from fencepost.tickets) shared
where ticket.ctid = shared.row_id;

-- A claim is now a hash that includes the project and the resource. With no key, any key shares its place.
alter table fencepost.tickets
    alter column claim type bytea using sha256(convert_to(project_id::text || resource || chr(10) || claim, 'UTF8')),
    add column key_family uuid;
create index tickets_claim on fencepost.tickets (claim);
