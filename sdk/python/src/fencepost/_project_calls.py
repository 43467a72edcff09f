"""The plain calls on keys, usage and sign-up. Each becomes a method of both clients.

Calls that issue a secret have no `request_id`, so they are not repeated after an unknown outcome.
"""

from datetime import datetime
from typing import Literal

from . import _values
from ._flow import Flow
from ._pages import full_page
from ._paths import key_path
from ._request import Call, perform
from ._settings import Settings
from .models import AuditPage, IssuedKey, KeyPage, NewProject, RevokedKey, Usage, UsageBreakdown


def usage(settings: Settings, *, month: str | None = None) -> Flow[Usage]:
    """Shows the project's units for this month, or for one of the last 13 months ("2026-12")."""
    return perform(settings, Call("GET", "usage", Usage, {"month": month}))


def usage_breakdown(
    settings: Settings,
    *,
    month: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> Flow[UsageBreakdown]:
    """Lists one page of which key spent units on what. Needs an admin key with no prefix."""
    fields = {"month": month, "limit": limit, "cursor": cursor}
    return full_page(settings, Call("GET", "usage/breakdown", UsageBreakdown, fields), "rows")


def audit(
    settings: Settings, *, limit: int | None = None, cursor: str | None = None
) -> Flow[AuditPage]:
    """Lists one page of who changed what, newest first. Needs an admin key with no prefix."""
    fields = {"limit": limit, "cursor": cursor}
    return full_page(settings, Call("GET", "audit", AuditPage, fields), "entries")


def list_keys(
    settings: Settings, *, limit: int | None = None, cursor: str | None = None
) -> Flow[KeyPage]:
    """Lists one page of the project's keys."""
    fields = {"limit": limit, "cursor": cursor}
    return full_page(settings, Call("GET", "keys", KeyPage, fields), "keys")


def create_key(
    settings: Settings,
    *,
    name: str | None = None,
    role: Literal["reader", "worker", "admin"] | None = None,
    prefix: str | None = None,
    expires_at: datetime | None = None,
) -> Flow[IssuedKey]:
    """Makes a key, a `worker` by default. A naive `expires_at` is read as local time."""
    expiry = expires_at and expires_at.astimezone().isoformat()
    fields = {"name": name, "role": role, "prefix": prefix, "expires_at": expiry}
    return perform(settings, Call("POST", "keys", IssuedKey, fields, repeatable=False))


def rotate_key(settings: Settings, key_id: str, *, overlap_seconds: int = 0) -> Flow[IssuedKey]:
    """Replaces a key. The old one works for `overlap_seconds` more."""
    path, fields = key_path(key_id, "rotate"), {"overlap_seconds": overlap_seconds}
    return perform(settings, Call("POST", path, IssuedKey, fields, repeatable=False))


def revoke_key(
    settings: Settings,
    key_id: str,
    *,
    revoke_made_keys: bool = False,
    revoke_leases: bool = False,
    immediate: bool = False,
) -> Flow[RevokedKey]:
    """Ends a key now. The keys that it made and its leases go on, unless they are revoked too.

    `revoke_leases` ends up to 500: repeat the call while the reply has `live_leases`. `immediate`
    frees their slots while their holders may still work.
    """
    switches = {
        "revoke_made_keys": revoke_made_keys,
        "revoke_leases": revoke_leases,
        "immediate": immediate,
    }
    fields = {name: "true" for name, value in switches.items() if _values.switch(name, value)}
    return perform(settings, Call("DELETE", key_path(key_id), RevokedKey, fields))


def sign_up(settings: Settings, email: str, project: str) -> Flow[None]:
    """Asks the server to mail a confirmation link. Needs no key."""
    fields = {"email": email, "project": project}
    call = Call("POST", "signups", dict, fields, repeatable=False, needs_key=False)
    yield from perform(settings, call)


def confirm_sign_up(settings: Settings, token: str) -> Flow[NewProject]:
    """Trades the mailed token for a project and its first key. Needs no key."""
    path, fields = "signups/confirm", {"token": token}
    call = Call("POST", path, NewProject, fields, repeatable=False, needs_key=False)
    return perform(settings, call)
