"""What the guards' helpers share: how a lease fences, and what follows when a store refuses it."""

from dataclasses import replace

from ._flow import Flow
from ._holding import Holding
from ._lease import BaseLease
from ._queue import log
from ._resource_calls import verify
from .errors import FencepostError, Stale, Unsupported

# The write has been refused already, so a slow report must not delay the error for long.
_REPORT_SECONDS = 3


def slot_to_fence(lease: BaseLease) -> int | None:
    """The slot to pass to a guard, or None for an exclusive holder, who fences every slot."""
    if not isinstance(lease, BaseLease):
        raise Unsupported(f"A guard needs a lease from `hold`, not {type(lease).__name__}.")
    if lease.mode == "shared":
        raise Unsupported(f"The lease on {lease.resource!r} is shared, so it must not write.")
    return lease.slot if lease.mode == "semaphore" else None


def refusal(lease: BaseLease, store: str) -> Stale:
    """Reports a refused write, and gives the error to raise for it."""
    return lease._call_blocking(_report(lease._holding, store))


def _report(holding: Holding, store: str) -> Flow[Stale]:
    resource, token = holding.grant.resource, holding.grant.fencing_token
    cause, reason = "A newer holder has taken over", None
    seconds = min(holding.settings.timeout_seconds, _REPORT_SECONDS)
    settings = replace(holding.settings, timeout_seconds=seconds)
    try:
        yield from verify(settings, resource, token, operation=f"write to {store}")
    except Stale as stale:
        reason = stale.reason
        holding.tenure.ended_on_server(reason or "expired")
    except FencepostError as error:
        log.warning("A refused write under %r could not be reported: %s", resource, error)
    else:
        cause = (
            "The lease is live, so another project or resource shares this fence, or a"
            " semaphore's holder has fenced every slot"
        )
    refused = Stale(f"{store} refused token {token} of {resource!r}. {cause}. Do not retry.")
    refused.status, refused.resource, refused.reason = "STALE", resource, reason
    return refused
