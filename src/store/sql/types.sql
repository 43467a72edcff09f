-- Locks are always taken in this order, in every release, because releases run side by side:
--   1. the advisory lock on (project, request_id)
--   2. resource rows, sorted by name
--   3. the usage row
-- A resource's leases, tickets, checkpoint and completion change only under its row's lock.
-- The key's standing, the token floor and the clock are read only after that lock is held.

-- What every call returns. A refusal is a row like any other, never an exception.
create type reply as (
    refused boolean,
    body json,
    units_remaining bigint,
    -- The plan's rate, so that nodes follow a change of plan without asking.
    calls_per_minute integer,
    burst integer
);

-- The caller, its project and the time, as one call sees them.
create type standing as (
    project_id uuid,
    now timestamptz,
    refusal text, -- null, 'key' or 'suspended'
    is_admin boolean,
    prefix text collate "C",
    key_expires_at timestamptz,
    token_floor bigint,
    paused_until timestamptz,
    monthly_units bigint,
    free_renewals boolean,
    calls_per_minute integer,
    burst integer
);

-- A resource's slots at one moment.
create type occupancy as (
    capacity integer,
    -- Slots with a live lease, or kept empty by an ended one.
    taken integer,
    taken_slots integer[], -- ascending
    -- Slots that could be granted now, were nobody waiting.
    free integer,
    -- Whether time has passed an expiry or freed a slot, and no row says so yet.
    unsettled boolean
);

-- What an acquire asks for.
create type terms as (
    mode text,
    capacity integer,
    ttl_seconds integer,
    agent_id text,
    metadata json,
    process_session_id uuid
);
