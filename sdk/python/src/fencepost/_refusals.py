"""Reads a reply that is not a success as the error that it stands for."""

import re
from dataclasses import dataclass, field
from typing import Any

import httpx

from . import errors
from ._decode import decode
from .models import BlockedSlot, Completion, Freeze, Holder, Pause

_BY_STATUS: dict[str, type[errors.FencepostError]] = {
    "DENIED": errors.Denied,
    "COMPLETED": errors.Completed,
    "EXHAUSTED": errors.Exhausted,
    "SUPERSEDED": errors.Superseded,
    "CANCELLED": errors.Cancelled,
    "EXPIRED": errors.LeaseLost,
    "STALE": errors.Stale,
    "QUOTA_EXCEEDED": errors.QuotaExceeded,
    "RATE_LIMITED": errors.RateLimited,
    "CAPACITY_CONFLICT": errors.CapacityConflict,
    "REQUEST_ID_CONFLICT": errors.RequestIdConflict,
    "INVALID_REQUEST": errors.InvalidRequest,
    "TOO_LARGE": errors.InvalidRequest,
    "UNAUTHORIZED": errors.Unauthorized,
    "FORBIDDEN": errors.Forbidden,
    "NOT_FOUND": errors.NotFound,
}


@dataclass
class _Details:
    resource: str | None = None
    holders: list[Holder] = field(default_factory=list)
    blocked: list[BlockedSlot] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    pause: Pause | None = None
    frozen: Freeze | None = None
    busy: list[str] = field(default_factory=list)
    queue_position: int | None = None
    capacity: int | None = None
    reason: str | None = None
    receipt: Completion | None = None
    attempts: int | None = None
    exhausted: list[str] = field(default_factory=list)
    superseded_by: int | None = None
    cancel_reason: str | None = None
    retry_after_seconds: int | None = None
    field: str | None = None


@dataclass
class _BasicRefusal:
    status: str
    message: str

    def __post_init__(self) -> None:
        # A gateway's own errors may also have these fields, with a status such as "error" or "404".
        if not re.fullmatch("[A-Z_]+", self.status):
            raise TypeError("not a status of Fencepost's")


def refusal(
    response: httpx.Response, body: Any, request_id: str | None, url: str
) -> errors.FencepostError:
    """Raises TypeError or ValueError for a reply not from Fencepost, except a 5xx, 408 or 429."""
    code = response.status_code
    error: errors.FencepostError
    try:
        basic = decode(_BasicRefusal, body)
    except TypeError:
        if code < 500 and code not in (408, 429):
            raise
        # A 5xx, 408 or 429 may come from a proxy, and then has no body from Fencepost.
        basic = _BasicRefusal(
            "RATE_LIMITED" if code == 429 else "UNAVAILABLE",
            f"{url} answered HTTP {code}: try again later.",
        )
        body = {}

    if code >= 500 or code == 408:
        error = errors.OutcomeUnknown(basic.message, request_id=request_id)
    elif basic.status == "UNAUTHORIZED":
        error = errors.Unauthorized(f"{basic.message.rstrip('.')} (see FENCEPOST_API_KEY).")
    else:
        error = _BY_STATUS.get(basic.status, errors.FencepostError)(basic.message)
    error.status = basic.status

    header = response.headers.get("Retry-After", "")
    if header.isdecimal():
        error.retry_after_seconds = int(header)
    for name, value in vars(decode(_Details, body)).items():
        if name in body and value is not None:
            setattr(error, name, value)
    return error
