"""Replies about one lease."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from .. import _clock
from .audit import Actor


class _Timed:
    """A reply that says for how long a lease is live."""

    valid_for_ms: int
    _ends_at = 0.0

    @property
    def seconds_left(self) -> float:
        """The time left at this moment. It never reaches past the server's expiry."""
        return max(self._ends_at - _clock.now(), 0)

    @property
    def deadline(self) -> float:
        """The time by which the work must have stopped, comparable with `time.monotonic()`."""
        return time.monotonic() + self._ends_at - _clock.now()

    def _count_from(self, sent_at: float) -> None:
        object.__setattr__(self, "_ends_at", sent_at + self.valid_for_ms / 1000)


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """Progress saved by a holder."""

    data: Any = None
    fencing_token: int
    saved_at: datetime


@dataclass(frozen=True, kw_only=True)
class Previous:
    """A resource's previous holder."""

    agent_id: str | None = None
    run_id: str | None = None
    fencing_token: int
    reason: str
    outcome: str | None = None


@dataclass(frozen=True, kw_only=True)
class Grant(_Timed):
    """A granted lease. Nothing renews it: `hold` does that."""

    lease_id: str
    resource: str
    fencing_token: int
    expires_at: datetime
    valid_for_ms: int
    """Counts from when the request was sent, so it includes `waited_ms`. See `seconds_left`."""
    waited_ms: int
    """The time spent in the queue."""
    slot: int
    mode: str
    capacity: int
    paths: list[str] | None = None
    run_id: str | None = None
    attempt: int | None = None
    """With `unless_completed`: which attempt at this run it is, from 1."""
    replayed: bool
    checkpoint: Checkpoint | None = None
    previous: Previous | None = None
    left_out: list[str] | None = None
    """In a batch: ["checkpoint"] if the checkpoint did not fit the reply. `progress` returns it."""


@dataclass(frozen=True, kw_only=True)
class BatchGrant:
    """The leases of a batch, in the order asked. With `count`, only those that were taken."""

    leases: list[Grant]
    replayed: bool


@dataclass(frozen=True, kw_only=True)
class Renewal(_Timed):
    """A lease that was extended."""

    lease_id: str
    fencing_token: int
    expires_at: datetime
    valid_for_ms: int
    renewable: bool
    replayed: bool


@dataclass(frozen=True, kw_only=True)
class Release:
    """`RELEASED`, or `NOT_ACTIVE` if the lease had ended. Then no outcome was recorded."""

    status: str
    lease_id: str
    reason: str | None = None
    outcome: str | None = None
    completion_recorded: bool | None = None
    """With `completed`: false for a shared lease or one on paths, which cannot complete a name."""
    available_at: datetime | None = None
    """When the slot is free, if `min_hold_seconds` keeps it empty."""
    replayed: bool


@dataclass(frozen=True, kw_only=True)
class Saved:
    """A checkpoint that was saved."""

    lease_id: str
    fencing_token: int
    replayed: bool


@dataclass(frozen=True, kw_only=True)
class CheckpointDropped:
    """A resource whose holder dropped its checkpoint, if it had one."""

    lease_id: str
    resource: str
    fencing_token: int
    replayed: bool


@dataclass(frozen=True, kw_only=True)
class Current(_Timed):
    """A token whose lease was live when it was checked."""

    resource: str
    fencing_token: int
    slot: int
    expires_at: datetime
    valid_for_ms: int


@dataclass(frozen=True, kw_only=True)
class Revocation:
    """`REVOKED`, or `NOT_ACTIVE` if the lease had expired or been released."""

    status: str
    lease_id: str
    available_at: datetime


@dataclass(frozen=True, kw_only=True)
class Completion:
    """The receipt of finished work."""

    outcome: str
    result: Any = None
    agent_id: str | None = None
    run_id: str | None = None
    fencing_token: int
    completed_at: datetime


@dataclass(frozen=True, kw_only=True)
class StaleAttempt:
    """A call made with a lease after its slot could have gone to another holder."""

    at: datetime
    call: str
    operation: str | None = None


@dataclass(frozen=True, kw_only=True)
class Failure:
    """How work failed. `error` is the name of an error's type."""

    exit_code: int | None = None
    signal: str | None = None
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class LeaseRecord:
    """A lease as the server has it: `ACTIVE`, `RELEASED`, `EXPIRED` or `REVOKED`."""

    status: str
    lease_id: str | None = None
    resource: str
    agent_id: str | None = None
    fencing_token: int
    slot: int
    mode: str
    capacity: int
    paths: list[str] | None = None
    run_id: str | None = None
    attempt: int | None = None
    """With `unless_completed`: which attempt at this run it is, from 1."""
    key_id: str | None = None
    """The key that took it. Shown to `admin` keys only."""
    ttl_seconds: int
    metadata: Any = None
    process_session_id: str | None = None
    granted_at: datetime
    expires_at: datetime
    renewals: int
    last_renewed_at: datetime | None = None
    ended_at: datetime | None = None
    reason: str | None = None
    revoke_reason: str | None = None
    revoked_by: Actor | None = None
    outcome: str | None = None
    result: Any = None
    failure: Failure | None = None
    stale_attempts: int
    recent_stale_attempts: list[StaleAttempt]
    takeover_ms: int | None = None


@dataclass(frozen=True, kw_only=True)
class LeasePage:
    """One page of leases. Pass `next_cursor` as `cursor` for the next."""

    leases: list[LeaseRecord]
    next_cursor: str | None = None
