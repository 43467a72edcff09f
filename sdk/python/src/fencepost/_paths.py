"""Builds paths under /v1. The caller's text is escaped as a single segment."""

import re
from urllib.parse import quote

from . import _values
from .errors import InvalidRequest


def lease_path(lease_id: str, *action: str) -> str:
    return "/".join(["leases", _segment("lease_id", lease_id), *action])


def resource_target(resource: str, action: str) -> tuple[str, dict[str, str]]:
    """The path and the query. A name that a gateway could tidy or decode goes in the query."""
    segment = _segment("resource", resource)
    tidy = not {"", ".", ".."} & set(resource.split("/"))
    if tidy and re.fullmatch(r"[A-Za-z0-9_.~/:@-]+", resource):
        return f"resources/{segment}/{action}", {}
    return f"resources/-/{action}", {"resource": resource}


def key_path(key_id: str, *action: str) -> str:
    return "/".join(["keys", _segment("key_id", key_id), *action])


def _segment(field: str, value: object) -> str:
    text = _values.name(field, value)
    # URL parsers resolve these, which would send the call to another route.
    if text in ("", ".", ".."):
        raise InvalidRequest(f"{field} cannot be empty, '.' or '..'.", field=field)
    return quote(text, safe="")
