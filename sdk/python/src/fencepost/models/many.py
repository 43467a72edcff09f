"""Replies about many leases at once."""

from dataclasses import dataclass
from datetime import datetime

from .leases import _Timed


@dataclass(frozen=True, kw_only=True)
class RenewalEntry(_Timed):
    """One lease's result: `RENEWED`, `EXPIRED`, `NOT_FOUND`, `FORBIDDEN` or `UNAVAILABLE`.

    `UNAVAILABLE` means that its resource was locked. Renew that lease alone.
    """

    lease_id: str
    status: str
    fencing_token: int | None = None
    expires_at: datetime | None = None
    valid_for_ms: int = 0
    renewable: bool = False
    reason: str | None = None
    replayed: bool = False
    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class Renewals:
    """An entry for each lease, in the order asked."""

    leases: list[RenewalEntry]


@dataclass(frozen=True, kw_only=True)
class ReleaseEntry:
    """One lease's result: `RELEASED`, `NOT_ACTIVE`, `NOT_FOUND`, `FORBIDDEN` or `UNAVAILABLE`.

    `UNAVAILABLE` means that its resource was locked, and the lease was not released.
    """

    lease_id: str
    status: str
    reason: str | None = None
    replayed: bool = False
    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class Releases:
    """An entry for each lease, in the order asked."""

    leases: list[ReleaseEntry]
