-- no-transaction

-- Fills in what release 0.1.0 did not write, so that no query has to allow for its rows.

-- A revoked holder's first renewal is how it learns of the revoke, and is no incident.
update fencepost.resources resource set last_stale_at = incident.at
from (select project_id, resource as name,
             max((recent_stale_attempts[cardinality(recent_stale_attempts)] ->> 'at')::timestamptz) as at
      from fencepost.leases
      where stale_attempts > 1
         or stale_attempts = 1 and not (end_reason = 'revoked' and recent_stale_attempts[1] ->> 'call' = 'renew')
      group by project_id, resource) incident
where resource.project_id = incident.project_id and resource.name = incident.name
  and incident.at > coalesce(resource.last_stale_at, '-infinity');

update fencepost.resources resource set last_completed_at = completion.completed_at
from fencepost.completions completion
where resource.project_id = completion.project_id and resource.name = completion.resource
  and resource.last_completed_at is null;

-- It could make a member the owner, and leave the membership.
delete from fencepost.project_members member using fencepost.project_owners ownership
where member.project_id = ownership.project_id and member.account_id = ownership.account_id;

-- A warning that is still to be sent gets the fewest units that pass its mark.
update fencepost.outbox
set details = details || jsonb_build_object(
    'units_used', ceil((details ->> 'monthly_units')::numeric * (details ->> 'percent')::numeric / 100)::bigint,
    'free_renewals', exists (
        select from fencepost.projects project join fencepost.plans plan on plan.name = project.plan
        where project.id = (details ->> 'project_id')::uuid and plan.free_renewals))
where kind = 'quota' and not details ? 'units_used';
