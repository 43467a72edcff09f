"""Acquiring, for however long the caller will wait, without losing the place in the queue."""

import math
from typing import Any

from . import _clock
from ._flow import Flow, Sleep
from ._request import ATTEMPT_SECONDS, PASSING_FAULTS, Answered, Call, Retries, attempt
from ._settings import Settings
from .errors import Denied, InvalidRequest, Unreachable
from .models import Grant

# The server allows 60, which is also where many proxies cut an idle request.
LONGEST_POLL_SECONDS = 55


def wait_ends_at(wait_seconds: float) -> float:
    if not wait_seconds >= 0:
        raise InvalidRequest("wait_seconds must be 0 or more.", field="wait_seconds")
    return _clock.now() + wait_seconds


def acquire_by(settings: Settings, fields: dict[str, Any], ends_at: float) -> Flow[Answered[Grant]]:
    # A wrong URL fails fast. Once the server has been reached, the wait rides out an outage.
    give_up_at = _clock.now() + settings.timeout_seconds
    after_the_wait = ends_at + settings.timeout_seconds
    retries = Retries()
    while True:
        poll = math.ceil(min(max(ends_at - _clock.now(), 0), LONGEST_POLL_SECONDS))
        call = Call("POST", "leases", Grant, fields | {"wait_seconds": poll or None})
        timeout = min(poll + ATTEMPT_SECONDS, after_the_wait + 1 - _clock.now())
        try:
            return (yield from attempt(settings, call, timeout))
        except Denied as denial:
            left = ends_at - _clock.now()
            if left <= 0:
                raise
            give_up_at, retries = after_the_wait, Retries()
            yield Sleep(min(denial.retry_after_seconds or 0, left))
        except PASSING_FAULTS as error:
            if not isinstance(error, Unreachable):
                give_up_at = after_the_wait
            yield from retries.pause_or_raise(error, give_up_at)
