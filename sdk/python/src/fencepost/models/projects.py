"""Replies about a project's keys and usage."""

from dataclasses import dataclass, field
from datetime import datetime

from .audit import Actor
from .leases import LeaseRecord


@dataclass(frozen=True, kw_only=True)
class Key:
    """An API key without its secret: `ACTIVE`, `EXPIRED` or `REVOKED`."""

    key_id: str
    status: str
    name: str
    role: str
    prefix: str | None = None
    created_at: datetime
    created_by: Actor | None = None
    last_used_at: datetime | None = None
    """Accurate to the minute. None if no use is on record."""
    expires_at: datetime | None = None
    revoked_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class IssuedKey(Key):
    """A new key. Its secret is shown only in this reply."""

    api_key: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class RevokedKey(Key):
    """A revoked key, with the leases and keys that it leaves behind."""

    revoked_keys: int = 0
    """How many other keys this call revoked, with `revoke_made_keys`."""
    revoked_leases: int = 0
    live_leases: list[LeaseRecord] = field(default_factory=list, hash=False)
    """Up to 100 of its leases that are still live."""
    made_keys: list[Key] = field(default_factory=list, hash=False)
    """Up to 100 active keys that this key made or rotated, directly or through other keys."""
    left_out: list[str] | None = field(default=None, hash=False)
    """Names the lists that were cut short: "live_leases", "made_keys" or both."""


@dataclass(frozen=True, kw_only=True)
class KeyPage:
    """One page of keys. Pass `next_cursor` as `cursor` for the next."""

    keys: list[Key]
    next_cursor: str | None = None


@dataclass(frozen=True, kw_only=True)
class Usage:
    """A project's units in one UTC month. A limit of None means no cap."""

    plan: str
    period: str
    units_used: int
    units_limit: int | None = None
    reserve_used: int
    reserve_limit: int | None = None
    resets_at: datetime


@dataclass(frozen=True, kw_only=True)
class UsageRow:
    """The units that one key spent on one UTC day, on one kind of call with one outcome."""

    day: str
    key_id: str | None = None
    key_name: str | None = None
    call: str
    """Such as "acquire". Or "unattributed", for units that no node has reported."""
    status: str | None = None
    units: int


@dataclass(frozen=True, kw_only=True)
class UsageBreakdown:
    """One page of a month's units. Pass `next_cursor` as `cursor` for the next."""

    rows: list[UsageRow]
    next_cursor: str | None = None


@dataclass(frozen=True, kw_only=True)
class NewProject:
    """A confirmed sign-up. Its key is shown only in this reply."""

    project_id: str
    api_key: str = field(repr=False)
