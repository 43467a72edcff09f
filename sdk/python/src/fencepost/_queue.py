"""Acquiring, for however long the caller will wait, without losing the place in the queue."""

import logging
import math
import ssl
from typing import Any

from . import _clock, _values
from ._flow import Flow, Sleep
from ._request import (
    ATTEMPT_SECONDS,
    PASSING_FAULTS,
    QUOTA_PAUSE_SECONDS,
    Call,
    Retries,
    attempt,
    identified,
)
from ._settings import Settings
from .errors import Denied, InvalidRequest, QuotaExceeded, RateLimited
from .models import Grant

log = logging.getLogger("fencepost")

# The server allows 60, which is also where many proxies cut an idle request.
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
    fields = identified(fields | {"resource": resource}, request_id)
    after_the_timeout = _clock.now() + settings.timeout_seconds
    after_the_wait = ends_at + settings.timeout_seconds
    retries, reached, warned = Retries(settings), False, False
    warned_of_quota = False
    while True:
        poll = math.ceil(min(max(ends_at - _clock.now(), 0), LONGEST_POLL_SECONDS))
        polling = fields | {"wait_seconds": poll or None}
        call = Call(
            "POST", "leases", Grant, polling, echoes={"resource": resource}, waits_seconds=poll
        )
        timeout = min(poll + ATTEMPT_SECONDS, after_the_wait + 1 - _clock.now())
        try:
            return (yield from attempt(settings, call, timeout))
        except Denied as denial:
            left = ends_at - _clock.now()
            if left <= 0:
                if denial.queue_position and request_id is None:
                    # The server's advice is to send the request_id again, and the caller has none.
                    denial.args = (
                        f"{resource!r} was still busy when the wait ran out: try again later, or"
                        " give a longer wait_seconds.",
                    )
                raise
            retries, reached = Retries(settings), True
            yield Sleep(min(denial.retry_after_seconds or 0, left))
        except QuotaExceeded as spent:
            if ends_at < math.inf:
                raise
            if not warned_of_quota:
                log.warning("Waiting for units, to acquire %r. %s", resource, spent)
            reached = warned_of_quota = True
            yield Sleep(QUOTA_PAUSE_SECONDS)
        except PASSING_FAULTS as error:
            # The wait rides out an outage. A wrong certificate or scheme is no outage.
            if not reached and is_tls_failure(error):
                yield from retries.pause_or_raise(error, after_the_timeout)
                continue
            if poll and not warned and not isinstance(error, RateLimited):
                log.warning("Still trying for %r, until the wait runs out. %s", resource, error)
                warned = True
            yield from retries.pause_or_raise(error, after_the_wait)


def is_tls_failure(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    # The other subclasses stand for a connection that was cut, or is slow.
    return type(error) in (ssl.SSLError, ssl.SSLCertVerificationError)
