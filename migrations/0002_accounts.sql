-- People, their mail and their payments. No lease call reads these tables.

create table fencepost.accounts (
    id uuid primary key,
    email text unique nulls not distinct, -- null: the operator, who sees every project
    created_at timestamptz not null
);

create table fencepost.project_owners (
    project_id uuid primary key references fencepost.projects on delete cascade,
    account_id uuid not null references fencepost.accounts on delete cascade
);

create index project_owners_account on fencepost.project_owners (account_id, project_id);

create table fencepost.sessions (
    secret_hash bytea primary key, -- SHA-256
    account_id uuid not null references fencepost.accounts on delete cascade,
    expires_at timestamptz not null
);

create index sessions_account on fencepost.sessions (account_id);
create index sessions_expires_at on fencepost.sessions (expires_at);

-- Sign-up and sign-in links.
create table fencepost.links (
    secret_hash bytea primary key, -- SHA-256
    -- Each attempt to send a mail has its own link. Using one uses them all.
    mail_id uuid not null,
    email text, -- null: the operator
    project_name text, -- null: only signs in
    expires_at timestamptz not null
);

create index links_mail on fencepost.links (mail_id);
create index links_email on fencepost.links (email);
create index links_expires_at on fencepost.links (expires_at);

-- Mail that is yet to be sent. It holds no secret: a link is made when its mail is sent.
create table fencepost.outbox (
    id uuid primary key,
    recipient text not null,
    kind text not null,
    details jsonb not null,
    attempts integer not null default 0,
    due_at timestamptz not null,
    expires_at timestamptz not null
);

create index outbox_due_at on fencepost.outbox (due_at);

-- Counts that all nodes share, each for one window of time.
create table fencepost.throttles (
    subject_hash bytea primary key,
    count integer not null,
    resets_at timestamptz not null
);

create index throttles_resets_at on fencepost.throttles (resets_at);

-- The quota warnings that have been queued. A new quota is warned of afresh.
create table fencepost.quota_warnings (
    project_id uuid not null references fencepost.projects on delete cascade,
    period date not null,
    monthly_units bigint not null,
    percent smallint not null,
    primary key (project_id, period, monthly_units, percent)
);

-- One Stripe customer for each project that has been to Checkout. The row outlives its project,
-- until Stripe has ended the subscription.
create table fencepost.stripe_customers (
    id text primary key,
    project_id uuid unique references fencepost.projects on delete set null,
    closing boolean not null default false,
    paid boolean not null default false,
    status text, -- the subscription's; null if there is none
    renews_at timestamptz,
    ends_at timestamptz,
    -- Readings of Stripe are numbered, so that a slow one cannot undo a later one.
    readings_begun bigint not null default 0,
    reading_applied bigint not null default 0,
    due_at timestamptz not null
);

create index stripe_customers_due_at on fencepost.stripe_customers (due_at);

-- Tells how much work a takeover may have repeated, also after the checkpoint is overwritten.
alter table fencepost.leases add column checkpointed_at timestamptz;
