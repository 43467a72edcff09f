"""Following a resource's changes, through outages."""

from . import _clock, _resource_calls
from ._flow import Flow, Sleep
from ._queue import LONGEST_POLL_SECONDS, is_tls_failure, log
from ._request import QUOTA_PAUSE_SECONDS, TRANSIENT_ERRORS, Retries
from ._settings import Settings
from .errors import QuotaExceeded
from .models import ResourceStatus

_POLL_SECONDS = 1


def next_change(
    settings: Settings, resource: str, known: ResourceStatus | None
) -> Flow[ResourceStatus]:
    """The first status that differs from `known`."""
    retries, warned, warned_of_quota = Retries(), False, False
    while True:
        asked_at = _clock.now()
        try:
            status = yield from _fetch(settings, resource, known)
        except QuotaExceeded as spent:
            if not warned_of_quota:
                log.warning("Waiting for units, to observe %r. %s", resource, spent)
            warned_of_quota = True
            yield Sleep(QUOTA_PAUSE_SECONDS)
            continue
        except TRANSIENT_ERRORS as error:
            if known is None and is_tls_failure(error):
                raise
            if not warned:
                log.warning("Still trying to observe %r. %s", resource, error)
                warned = True
            yield Sleep(retries.pause_after(error))
            continue
        if known is None or status.version != known.version:
            return status
        retries, warned = Retries(), False
        # A node that is shutting down ends each wait at once, so pause before the next wait.
        yield Sleep(max(asked_at + _POLL_SECONDS - _clock.now(), 0))


def _fetch(settings: Settings, resource: str, known: ResourceStatus | None) -> Flow[ResourceStatus]:
    if known is None:
        return _resource_calls.status(settings, resource)
    return _resource_calls.wait(
        settings, resource, timeout_seconds=LONGEST_POLL_SECONDS, changed_since=known.version
    )
