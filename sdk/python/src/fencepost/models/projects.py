"""Replies about a project's keys and usage."""

from dataclasses import dataclass, field
from datetime import datetime

from .audit import Actor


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
    expires_at: datetime | None = None
    revoked_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class IssuedKey(Key):
    """A new key. Its secret is shown this once."""

    api_key: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class KeyPage:
    """One page of keys. Pass `next_cursor` as `cursor` for the next."""

    keys: list[Key]
    next_cursor: str | None = None


@dataclass(frozen=True, kw_only=True)
class Usage:
    """A project's units in the current UTC month. A limit of None means no cap."""

    plan: str
    period: str
    units_used: int
    units_limit: int | None = None
    reserve_used: int
    reserve_limit: int | None = None
    resets_at: datetime


@dataclass(frozen=True, kw_only=True)
class NewProject:
    """A confirmed sign-up. Its key is shown this once."""

    project_id: str
    api_key: str = field(repr=False)
