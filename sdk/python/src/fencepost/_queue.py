"""Acquiring, for however long the caller will wait, without losing the place in the queue."""

import logging
import math
import random
import ssl
from collections.abc import Callable
from typing import Any

from . import _clock, _values
from ._flow import Flow, Sleep, T
from ._request import (
    ATTEMPT_SECONDS,
    QUOTA_PAUSE_SECONDS,
    TRANSIENT_ERRORS,
    Call,
    Retries,
    attempt,
    with_request_id,
)
from ._settings import Settings
from .errors import Denied, InvalidRequest, QuotaExceeded, RateLimited
from .models import BatchGrant, Grant

log = logging.getLogger("fencepost")

# The longest wait in one request. The server allows 60 s, but many proxies cut an idle request
# then.
LONGEST_POLL_SECONDS = 55


def wait_ends_at(wait_seconds: float) -> float:
    seconds = _values.seconds("wait_seconds", wait_seconds)
    if not seconds >= 0:
        raise InvalidRequest("wait_seconds must be 0 or more.", field="wait_seconds")
    return _clock.now() + seconds


def acquire_by(
    settings: Settings, fields: dict[str, Any], ends_at: float, request_id: str | None = None
) -> Flow[Grant]:
    resource = _values.name("resource", fields["resource"])
    fields = with_request_id(fields | {"resource": resource}, request_id)

    def next_call() -> Call[Grant]:
        poll = math.ceil(min(max(ends_at - _clock.now(), 0), LONGEST_POLL_SECONDS))
        polling = fields | {"wait_seconds": poll or None}
        return Call(
            "POST", "leases", Grant, polling, echoes={"resource": resource}, waits_seconds=poll
        )

    def pause_after(denial: Denied) -> float:
        return denial.retry_after_seconds or 0

    try:
        return (
            yield from _retry_until_granted(
                settings, repr(resource), next_call, pause_after, ends_at
            )
        )
    except Denied as denial:
        if denial.queue_position and request_id is None:
            # The server advises repeating the request_id, but the caller never saw that id.
            denial.args = (
                f"{resource!r} was still busy when the wait ran out: try again later, or"
                " give a longer wait_seconds.",
            )
        raise


def batch_call(fields: dict[str, Any], request_id: str | None = None) -> Call[BatchGrant]:
    names, count = fields["resources"], fields.get("count")
    echoes: dict[str, Any] = {"resources": names} if count is None else {"some_of": (names, count)}
    return Call(
        "POST", "leases/batch", BatchGrant, with_request_id(fields, request_id), echoes=echoes
    )


def batch_by(settings: Settings, fields: dict[str, Any], ends_at: float) -> Flow[BatchGrant]:
    """A batch has no place in a queue, so it asks again, less and less often."""
    call, backoff = batch_call(fields), 0.25

    def pause_after(denial: Denied) -> float:
        nonlocal backoff
        backoff = min(backoff * 2, 8)
        return min(backoff, denial.retry_after_seconds or backoff) * random.uniform(0.5, 1)

    subject = f"a batch of {len(fields['resources'])} names"
    return _retry_until_granted(settings, subject, lambda: call, pause_after, ends_at)


def _retry_until_granted(
    settings: Settings,
    subject: str,
    next_call: Callable[[], Call[T]],
    pause_after: Callable[[Denied], float],
    ends_at: float,
) -> Flow[T]:
    """Repeats a call through denials and outages, until the wait ends."""
    after_the_timeout = _clock.now() + settings.timeout_seconds
    after_the_wait = ends_at + settings.timeout_seconds
    retries, reached, warned = Retries(settings), False, False
    warned_of_quota = False
    while True:
        call, waiting = next_call(), _clock.now() < ends_at
        timeout = min(call.waits_seconds + ATTEMPT_SECONDS, after_the_wait + 1 - _clock.now())
        try:
            return (yield from attempt(settings, call, timeout))
        except Denied as denial:
            left = ends_at - _clock.now()
            if left <= 0:
                raise
            retries, reached = Retries(settings), True
            yield Sleep(min(pause_after(denial), left))
        except QuotaExceeded as spent:
            if ends_at < math.inf:
                raise
            if not warned_of_quota:
                log.warning("Waiting for units, to acquire %s. %s", subject, spent)
            reached = warned_of_quota = True
            yield Sleep(QUOTA_PAUSE_SECONDS)
        except TRANSIENT_ERRORS as error:
            # A wrong certificate or scheme is no outage, so it gets only the timeout, not the wait.
            if not reached and is_tls_failure(error):
                yield from retries.pause_or_raise(error, after_the_timeout)
                continue
            if waiting and not warned and not isinstance(error, RateLimited):
                log.warning("Still trying for %s, until the wait runs out. %s", subject, error)
                warned = True
            yield from retries.pause_or_raise(error, after_the_wait)


def is_tls_failure(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    # The other subclasses stand for a connection that was cut, or is slow.
    return type(error) in (ssl.SSLError, ssl.SSLCertVerificationError)
