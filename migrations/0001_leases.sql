-- Every tenant table's key starts with the project id. The busy tables have no foreign key to
-- projects: checking one would make every call share a lock on its project's row.

-- Domains, because Postgres parses a table's check constraints anew for each statement.
create domain fencepost.token as bigint check (value < 9007199254740992);
create domain fencepost.lease_mode as text check (value in ('exclusive', 'semaphore'));
create domain fencepost.end_reason as text check (value in ('expired', 'released', 'revoked'));
create domain fencepost.outcome as text check (value in ('completed', 'failed'));

create table fencepost.plans (
    name text primary key,
    monthly_units bigint check (monthly_units >= 0), -- null: counted, but not capped
    calls_per_minute integer check (calls_per_minute > 0), -- null: no rate cap
    burst integer check (burst > 0),
    free_renewals boolean not null default false,
    check ((calls_per_minute is null) = (burst is null))
);

insert into fencepost.plans (name, monthly_units, calls_per_minute, burst)
values ('free', 1000, 600, 1200), ('pro', 10000, 6000, 2400), ('unlimited', null, null, null);

create table fencepost.projects (
    id uuid primary key,
    name text not null,
    plan text not null references fencepost.plans,
    -- Above every token of the resources that sweeps have forgotten.
    token_floor bigint not null default 0,
    -- Set after a restore: nothing is granted until forgotten holders have run out.
    paused_until timestamptz,
    created_at timestamptz not null,
    suspended_at timestamptz,
    -- A deleted project refuses its keys at once; sweeps remove its rows.
    deleted_at timestamptz
);

create index projects_deleted on fencepost.projects (deleted_at) where deleted_at is not null;

create table fencepost.api_keys (
    project_id uuid not null references fencepost.projects on delete cascade,
    id uuid not null unique,
    name text not null,
    role text not null check (role in ('reader', 'worker', 'admin')),
    prefix text collate "C" not null, -- empty: every resource
    secret_hash text not null, -- argon2id, as a PHC string
    created_at timestamptz not null,
    expires_at timestamptz,
    revoked_at timestamptz,
    primary key (project_id, id)
);

-- Stripe 0 counts while the plan has a cap, the others while it has none.
create table fencepost.usage (
    project_id uuid not null,
    period date not null, -- the first day of a UTC month
    stripe smallint not null,
    units bigint not null default 0,
    reserve_units bigint not null default 0,
    units_by_day bigint[] not null default array_fill(0::bigint, array[31]), -- reserve included
    primary key (project_id, period, stripe)
) with (fillfactor = 20);

-- Locking a resource's row orders every decision about it.
create table fencepost.resources (
    project_id uuid not null,
    name text collate "C" not null,
    last_token bigint not null default 0,
    -- In force only while the resource has holders or waiters.
    capacity integer not null default 1,
    mode fencepost.lease_mode not null default 'exclusive',
    pinned_capacity integer,
    max_hold_seconds integer,
    lock_delay_seconds integer,
    -- After these times no ticket or watcher is left, so calls need not look for one.
    queued_until timestamptz,
    watched_until timestamptz,
    -- Sweeps look at the resource again one retention period after this.
    kept_from timestamptz not null,
    primary key (project_id, name)
) with (fillfactor = 85);

create index resources_kept_from on fencepost.resources (kept_from);

-- One row per grant: the live ones are the holders, the ended ones the history.
create table fencepost.leases (
    project_id uuid not null,
    id uuid not null,
    resource text collate "C" not null,
    token fencepost.token not null,
    slot integer not null,
    capacity integer not null,
    mode text not null,
    ttl_seconds integer not null,
    agent_id text,
    metadata json,
    process_session_id uuid,
    granted_at timestamptz not null,
    expires_at timestamptz not null,
    renewals bigint not null default 0,
    last_renewed_at timestamptz,
    checkpoint_sequence bigint,
    -- Null until the end is recorded, which can be later than an expiry.
    ended_at timestamptz,
    end_reason fencepost.end_reason,
    revoke_reason text,
    outcome fencepost.outcome,
    result json,
    -- An ended lease can keep its slot empty until slot_free_at: lock delay, gentle revoke.
    holds_slot boolean not null default true,
    slot_free_at timestamptz,
    taken_over_at timestamptz,
    stale_attempts bigint not null default 0,
    recent_stale_attempts jsonb[],
    primary key (project_id, id),
    check ((ended_at is null) = (end_reason is null) and (holds_slot or ended_at is not null))
) with (fillfactor = 90);

-- Whatever a function gets wrong, these two refuse a second holder of a slot and a repeated token.
create unique index leases_holders on fencepost.leases (project_id, resource, slot) where holds_slot;
-- The condition is always true, but only a query that compares tokens implies it. A plan made while
-- the table was empty could otherwise walk a resource's whole history to find its holders.
create unique index leases_history on fencepost.leases (project_id, resource, token) where token is not null;

create index leases_awaiting_takeover on fencepost.leases (project_id, resource, slot)
where end_reason <> 'released' and taken_over_at is null;

create table fencepost.receipts (
    project_id uuid not null,
    request_id text collate "C" not null,
    -- A hash of the operation and of its inputs but one:
    fingerprint bytea not null,
    -- the one whose default only the database knows (an acquire's capacity, a renewal's TTL).
    filled_input integer,
    lease_ids uuid[] not null,
    is_grant boolean not null,
    kept_from timestamptz not null,
    primary key (project_id, request_id)
);

create index receipts_kept_from on fencepost.receipts (kept_from);

create table fencepost.checkpoints (
    project_id uuid not null,
    resource text collate "C" not null,
    token bigint not null,
    data json not null,
    saved_at timestamptz not null,
    primary key (project_id, resource)
);

-- Terminal receipts.
create table fencepost.completions (
    project_id uuid not null,
    resource text collate "C" not null,
    token bigint not null,
    agent_id text,
    result json,
    completed_at timestamptz not null,
    primary key (project_id, resource)
);

-- One row per waiting call. Calls with the same claim share a place.
create table fencepost.tickets (
    project_id uuid not null,
    resource text collate "C" not null,
    place bigint not null,
    waiter_id uuid not null,
    claim text collate "C" not null, -- the request_id, or else the waiter_id
    node_id uuid not null,
    agent_id text,
    unless_completed boolean not null,
    queued_at timestamptz not null,
    -- The waiter is present until the first time, and its place is kept until the second.
    present_until timestamptz not null,
    kept_until timestamptz not null,
    primary key (project_id, resource, place, waiter_id)
);

-- As with leases_history, the condition keeps other queries away.
create index tickets_claim on fencepost.tickets (project_id, resource, claim) where claim is not null;

create table fencepost.nodes (
    id uuid primary key,
    alive_until timestamptz not null
) with (fillfactor = 20);

-- The installed sets of functions, one schema per release that is running.
create table fencepost.function_schemas (
    name text primary key,
    used_at timestamptz not null
);
