"""Replies about resources."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from .audit import Actor
from .leases import Checkpoint, Completion


@dataclass(frozen=True, kw_only=True)
class Holder:
    """The holder of a live lease. Only `admin` keys are shown `lease_id`."""

    agent_id: str | None = None
    fencing_token: int
    slot: int
    mode: str
    paths: list[str] | None = None
    run_id: str | None = None
    granted_at: datetime
    last_renewed_at: datetime | None = None
    expires_at: datetime
    metadata: Any = None
    lease_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Waiter:
    """An acquire in a resource's queue."""

    waiter_id: str = ""
    """Names the waiter in `cancel`. It stays the same when the waiter repeats its request."""
    agent_id: str | None = None
    mode: str
    paths: list[str] | None = None
    run_id: str | None = None
    priority: int = 0
    supersede: int | None = None
    metadata: Any = None
    queued_at: datetime


@dataclass(frozen=True, kw_only=True)
class BlockedSlot:
    """A slot that an ended lease keeps empty. Only `admin` keys are shown `lease_id`."""

    slot: int
    agent_id: str | None = None
    reason: str
    available_at: datetime
    paths: list[str] | None = None
    lease_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Pause:
    """A pause in grants, so that any lease that the database may have lost can expire first."""

    cause: str
    until: datetime


@dataclass(frozen=True, kw_only=True)
class Freeze:
    """An admin has stopped all grants of a resource. Only `admin` keys are shown `by.id`."""

    reason: str | None = None
    at: datetime
    by: Actor


@dataclass(frozen=True, kw_only=True)
class LastLease:
    """A resource's latest lease to have ended."""

    agent_id: str | None = None
    run_id: str | None = None
    fencing_token: int
    reason: str
    outcome: str | None = None
    ended_at: datetime


@dataclass(frozen=True, kw_only=True)
class Conflicts:
    """What is in the way of an acquire. Each holder's `paths` are those that conflict."""

    resource: str
    holders: list[Holder]
    blocked: list[BlockedSlot]
    next_cursor: str | None = None
    """Always None: the client has followed it."""


@dataclass(frozen=True, kw_only=True)
class CheckpointSummary:
    """A checkpoint without its data. A grant and `progress` return the data."""

    fencing_token: int
    saved_at: datetime


@dataclass(frozen=True, kw_only=True)
class ResourceStatus:
    """A snapshot, `AVAILABLE` or `BUSY`. It grants nothing."""

    resource: str
    status: str
    active: int
    capacity: int | None = None
    mode: str | None = None
    next_expiry: datetime | None = None
    holders: list[Holder]
    pause: Pause | None = None
    frozen: Freeze | None = None
    supersede: int | None = None
    """The highest `supersede` number of any grant of the resource."""
    queued: int
    waiters: list[Waiter]
    completed_at: datetime | None = None
    attempts: int = 0
    """How many grants with `unless_completed` this run has had since it was last cleared."""
    exhausted: bool = False
    """Whether the run has used all its `max_attempts`, and the last attempt ended unfinished."""
    checkpoint: CheckpointSummary | None = None
    timed_out: bool | None = None
    version: str
    """Opaque. Pass it to `wait` as `changed_since`."""
    blocked: list[BlockedSlot]
    left_out: list[str] | None = None
    """Names the lists that were cut short: any of "holders", "blocked" and "waiters"."""
    last: LastLease | None = None
    last_completed_at: datetime | None = None
    """The latest completion of any run. `completed_at` is for one run only."""
    overdue: bool
    overdue_cause: str | None = None
    """Why it is overdue, such as "no_completion", "frozen" or "failed"."""


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far one run has come. `attempts` and `exhausted` are as in `ResourceStatus`."""

    resource: str
    run_id: str | None = None
    attempts: int
    exhausted: bool
    checkpoint: Checkpoint | None = None
    completion: Completion | None = None


@dataclass(frozen=True, kw_only=True)
class ResourcePage:
    """One page of resources. Pass `next_cursor` as `cursor` for the next."""

    resources: list[ResourceStatus]
    next_cursor: str | None = None


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The operator's rules for a resource. None means no rule."""

    resource: str
    capacity: int | None = None
    max_hold_seconds: int | None = None
    lock_delay_seconds: int | None = None
    expect_every_seconds: int | None = None


@dataclass(frozen=True, kw_only=True)
class Cleared:
    """A resource whose checkpoint, completion and attempts are gone."""

    resource: str


@dataclass(frozen=True, kw_only=True)
class Frozen:
    """A resource that is frozen."""

    resource: str
    frozen: Freeze


@dataclass(frozen=True, kw_only=True)
class Unfrozen:
    """A resource that is not frozen. `was_frozen` is false if there was no freeze to lift."""

    resource: str
    was_frozen: bool


@dataclass(frozen=True, kw_only=True)
class Cancellation:
    """A wait that was ended."""

    resource: str
    waiter_id: str
