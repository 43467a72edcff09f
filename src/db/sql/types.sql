-- Locks are always taken in this order, and by every release that can run beside this one:
--   1. resource rows, sorted by name
--   2. the usage row
--   3. the key of a new receipt
--   4. the project's recent TTLs
--   5. the project's audit counter
-- A resource's leases, tickets and progress change only under its row's lock.
-- The key's standing, the token floor, the pause and the clock are read only after that lock is held.

-- An operation `f` is a function `f(call, f_request) returns reply`. The type `f_request` stands in the same file, and
-- its members are the request's fields under their names in the API. JSON from users has the type text there, so that
-- Postgres does not reformat it. No function changes its `call` or its `request`.
--
-- Variables that hold a row have one name throughout: `call`, `request`, `caller` (standing), `res`
-- (a resource's row), `slots` (occupancy) and `lease`. Others start with p_ or v_.

-- What the node adds to a request.
create type call as (
    operation text,
    project_id uuid,
    key_id uuid, -- null: the operator, or an account
    key_family uuid, -- the same for a key and all its rotations
    account_id uuid, -- for a call from the console
    fingerprint bytea, -- the request's hash, if it has a request_id
    new_lease_ids uuid[], -- for an acquire: one for each lease that it may grant
    expected_time timestamptz, -- what the clock read when the call was sent, unless it has jumped
    -- For a call that may wait:
    node_id uuid,
    seat_id uuid, -- the same in every attempt of a waiter. For a release, the seat of its follower
    wait_ms integer, -- the time left to wait; 0 in the last attempt
    has_receipt boolean -- set only by run_group()
);

-- Tells the new holder of a whole exclusive lease where the previous holder stopped.
create type hand_over as (
    previous_token bigint,
    previous_agent_id text,
    previous_reason text,
    previous_outcome text,
    previous_run_id text,
    checkpoint json
);

-- The answers to the three commonest calls. The node builds their JSON, which costs it far less.
create type granted as (
    lease_id uuid,
    token bigint,
    slot integer,
    capacity integer,
    decided_at timestamptz,
    expires_at timestamptz,
    replayed boolean,
    attempt integer,
    hand_over hand_over,
    resource text,
    left_out text[] -- only in a batch
);

create type renewed as (
    token bigint,
    decided_at timestamptz,
    expires_at timestamptz,
    renewable boolean,
    end_reason text, -- if it has ended, and so was not renewed
    replayed boolean
);

create type released as (
    outcome text,
    completion_recorded boolean, -- with the outcome `completed`
    end_reason text, -- if it had ended before
    replayed boolean,
    available_at timestamptz, -- with a minimum hold
    wakes_follower boolean -- see run_group()
);

-- What every operation returns. A refusal is a row like any other, never an exception.
create type reply as (
    refused boolean,
    units_remaining bigint,
    -- The plan's rate, so that nodes follow a change of plan without asking.
    calls_per_minute integer,
    burst integer,
    -- What the call cost, if anything. The node adds these up by key.
    units_charged integer,
    charged_at timestamptz,
    -- At most one of these four is set. If none is, the call must go on waiting.
    body json,
    granted granted[],
    renewed renewed,
    released released,
    place bigint -- of a call that is to go on waiting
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
    monthly_units bigint,
    free_renewals boolean,
    calls_per_minute integer,
    burst integer,
    may_pause boolean,
    -- See slot_frees_at().
    clock_lead interval,
    jumped_at timestamptz,
    jump interval,
    units_charged integer -- set by charge()
);

-- What an acquire asks for, if it is for a shared lease or for paths.
create type asked_cover as (
    cover path_multirange,
    mode text,
    -- The leases and waiters that compare_paths() has found not to conflict with this request.
    clear_of uuid[]
);

-- The part of a list that fits a reply.
create type page as (
    entries json,
    bytes integer,
    cut_after text -- the position from which the list goes on; null at its end
);

-- Why a name is not granted, and until when.
create type pause as (cause text, until timestamptz);

-- A resource's slots at one moment.
create type occupancy as (
    capacity integer,
    -- Slots with a live lease, or kept empty by an ended one.
    taken integer,
    taken_slots integer[], -- ascending
    -- Slots that could be granted now if nobody were waiting. It is 0 while the name is paused or frozen.
    free integer,
    -- Whether a lease has expired or a slot has become free, and settle() has not recorded it yet.
    unsettled boolean,
    -- Whether an ended lease may keep a slot empty.
    has_blocked boolean,
    pause pause
);
