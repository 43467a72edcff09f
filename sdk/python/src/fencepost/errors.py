"""Every outcome other than success. None of them ever carries a lease."""

from collections.abc import Sequence
from typing import Any

from .models import BlockedSlot, Completion, Freeze, Holder, Pause


class FencepostError(Exception):
    """The base of every error. `status` is the server's word, if the server gave one."""

    status: str = ""
    retry_after_seconds: int | None = None
    resource: str | None = None
    """The resource that the server named. For a batch, the one that caused the refusal."""
    pause: Pause | None = None
    """The pause in grants that was in the way, if any."""
    _http_status: int | None = None


class Denied(FencepostError):
    """Others hold the resource, or it is frozen, and any wait has run out."""

    holders: Sequence[Holder] = ()
    blocked: Sequence[BlockedSlot] = ()
    """Slots that an ended lease keeps empty."""
    left_out: Sequence[str] = ()
    """Names the lists that were cut short: "holders", "blocked" or both."""
    queue_position: int | None = None
    busy: Sequence[str] = ()
    """For a batch, the resources that are taken."""
    frozen: Freeze | None = None
    """The freeze on `resource`, if any."""


class Completed(FencepostError):
    """The work on this resource, or on this run of it, has already been completed."""

    receipt: Completion | Any = None
    """None for a batch or `hold_any`, in which every name is completed or exhausted."""
    exhausted: Sequence[str] = ()
    """For a batch or `hold_any`, the names that used all their attempts without completing."""


class Exhausted(FencepostError):
    """The work has used all its `max_attempts`, and is not completed."""

    attempts: int


class Superseded(FencepostError):
    """A higher `supersede` number waits for the resource, or has been granted it."""

    superseded_by: int


class Cancelled(FencepostError):
    """An admin ended the wait."""

    cancel_reason: str | None = None


class LeaseLost(FencepostError):
    """The lease has ended, or can no longer be trusted. Stop the work.

    `reason` is the server's (`expired`, `released`, `revoked`) or the holder's (`deadline`,
    `max_hold`, `unauthorized`, `not_found`, and `forked` in the child of a fork).
    """

    def __init__(self, message: str, *, reason: str = "expired") -> None:
        super().__init__(message)
        self.reason = reason


class Stale(FencepostError):
    """The token's lease is not live, a guard refused it, or a later checkpoint has been saved."""

    reason: str | None = None


class QuotaExceeded(FencepostError):
    """The project has spent its units for the month."""


class RateLimited(FencepostError):
    """Too many calls, and waiting for `Retry-After` would exceed the timeout. Nothing changed."""


class OutcomeUnknown(FencepostError):
    """No answer came in time. The call may have taken effect: repeat it with this `request_id`."""

    def __init__(self, message: str, *, request_id: str | None = None) -> None:
        super().__init__(message)
        self.request_id = request_id


class Unreachable(FencepostError):
    """No connection could be made, so nothing was sent."""


class CapacityConflict(FencepostError):
    """The resource's holders or its policy have set a different capacity."""

    capacity: int | None = None


class RequestIdConflict(FencepostError):
    """The `request_id` has been used for a different request."""


class InvalidRequest(FencepostError):
    """A value is out of range or too large."""

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Unauthorized(FencepostError):
    """The API key is wrong, expired or revoked."""


class Forbidden(FencepostError):
    """The call is outside the key's role or prefix."""


class NotFound(FencepostError):
    """This project has no such lease, key or waiter."""


class UnexpectedReply(FencepostError):
    """Something other than Fencepost answered, or a gateway changed the call on its way."""


class Unsupported(FencepostError):
    """The SDK cannot be used in this way."""


class ConfigurationError(FencepostError):
    """The URL, key, timeout or proxy is missing or malformed. Nothing reached the server."""
