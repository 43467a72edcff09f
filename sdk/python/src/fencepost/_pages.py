"""Follows a list's cursor, since the server may end a page early to limit its size or cost."""

from dataclasses import replace
from typing import Any, TypeVar

from . import _values
from ._flow import Flow
from ._request import Call, perform
from ._settings import Settings
from .models import AuditPage, Conflicts, KeyPage, LeasePage, ResourcePage, UsageBreakdown

DEFAULT_LIMIT = 100

Page = TypeVar("Page", AuditPage, KeyPage, LeasePage, ResourcePage, UsageBreakdown)


def listing(path: str, reply: type[Page], fields: dict[str, Any]) -> Call[Page]:
    """A list whose rows must all be under the `prefix` in `fields`."""
    prefix = _values.optional_name("prefix", fields["prefix"])
    return Call("GET", path, reply, fields, echoes={"prefix": prefix} if prefix else {})


def full_page(settings: Settings, call: Call[Page], rows: str) -> Flow[Page]:
    """Reads until it has `limit` rows or the list ends. `rows` names the field with the rows."""
    page = yield from perform(settings, call)
    limit = int(call.fields.get("limit") or DEFAULT_LIMIT)
    while page.next_cursor and len(found := getattr(page, rows)) < limit:
        rest = {"cursor": page.next_cursor, "limit": limit - len(found)}
        page = yield from perform(settings, replace(call, fields={**call.fields, **rest}))
        getattr(page, rows)[:0] = found
    return page


def all_conflicts(settings: Settings, call: Call[Conflicts]) -> Flow[Conflicts]:
    found = yield from perform(settings, call)
    while found.next_cursor:
        fields = {**call.fields, "cursor": found.next_cursor}
        more = yield from perform(settings, replace(call, fields=fields))
        found = replace(
            more, holders=found.holders + more.holders, blocked=found.blocked + more.blocked
        )
    return found
