"""One attempt to renew held leases, alone or together, and what its answer means for each."""

from collections.abc import Callable
from dataclasses import dataclass

from . import _clock
from ._flow import Flow
from ._holding import Holding, renewal_call
from ._lease_calls import renewals_call
from ._queue import log
from ._request import Call, Retries, attempt
from ._settings import Settings
from .errors import FencepostError, Unauthorized
from .models import Renewal, RenewalEntry


@dataclass(eq=False)
class Scheduled:
    """A held lease, and the state of its next renewal."""

    holding: Holding
    signal_loss: Callable[[], None]
    retry_at: float | None = None
    retries: Retries | None = None
    single_call: Call[Renewal] | None = None
    """Kept until a renewal succeeds, so that retries have one `request_id`."""
    locked: bool = False
    """Its resource was found locked, so a call for it alone may be slow."""

    @property
    def due_at(self) -> float:
        return self.holding.tenure.renew_at if self.retry_at is None else self.retry_at

    @property
    def ready_at(self) -> float:
        """When it may join a call for leases that are due. Renewing early saves calls."""
        early = self.holding.tenure.timing.ttl_seconds / 6 if self.retry_at is None else 0
        return self.due_at - early

    def renewed(self, reply: Renewal | RenewalEntry) -> None:
        self.holding.tenure.renewed(reply._ends_at, renewable=reply.renewable)
        if self.retry_at is not None:
            self.retry_at, self.retries, self.locked = None, None, False
        self.single_call = None

    def pause_after(self, error: FencepostError) -> float:
        self.retries = self.retries or Retries(self.holding.settings)
        return self.retries.pause_after(error)


def renew_alone(settings: Settings, lease: Scheduled) -> Flow[None]:
    tenure = lease.holding.tenure
    if not tenure.running:
        return
    lease.single_call = lease.single_call or renewal_call(lease.holding.grant)
    try:
        renewal = yield from attempt(settings, lease.single_call, tenure.timing.attempt_seconds)
    except FencepostError as error:
        tenure.lose_if_ended(error)
        retry_later([lease], error)
    else:
        lease.renewed(renewal)


def renew_together(settings: Settings, leases: list[Scheduled]) -> Flow[None]:
    now = _clock.now()
    leases = [lease for lease in leases if lease.holding.tenure.ends_at > now]
    if not leases:
        return
    call = renewals_call([lease.holding.grant.lease_id for lease in leases])
    timeout = min(lease.holding.tenure.timing.attempt_seconds for lease in leases)
    try:
        reply = yield from attempt(settings, call, timeout)
    except Unauthorized as refused:
        for lease in leases:
            lease.holding.tenure.lose_if_ended(refused)
    except FencepostError as error:
        retry_later(leases, error)
    else:
        for lease, entry in zip(leases, reply.leases, strict=True):
            _read_entry(lease, entry)


def _read_entry(lease: Scheduled, entry: RenewalEntry) -> None:
    tenure = lease.holding.tenure
    if entry.status == "RENEWED":
        lease.renewed(entry)
    elif entry.status == "EXPIRED":
        tenure.ended_on_server(entry.reason or "expired")
    elif entry.status == "NOT_FOUND":
        tenure.lose("not_found", entry.message or "the server does not know it")
    elif entry.status == "UNAVAILABLE" and not lease.locked:
        # Most locks are brief, and a single renewal waits for the lock.
        lease.locked, lease.retry_at = True, _clock.now()
    else:
        retry_later([lease], FencepostError(entry.message or entry.status))


def retry_later(leases: list[Scheduled], error: FencepostError) -> None:
    """Marks the leases as uncertain, and gives them one retry time so that they stay together."""
    leases = [lease for lease in leases if lease.holding.tenure.running]
    if not leases:
        return
    others = f" and {len(leases) - 1} more" if len(leases) > 1 else ""
    resource = leases[0].holding.grant.resource
    log.warning("Could not renew the lease on %r%s: %s", resource, others, error)
    retry_at = _clock.now() + min(lease.pause_after(error) for lease in leases)
    for lease in leases:
        lease.holding.tenure.mark_uncertain(str(error))
        lease.retry_at = retry_at


def abandon(leases: list[Scheduled], cause: Exception) -> None:
    """Marks the leases as lost, after a failure that no retry can fix, such as a closed client."""
    for lease in leases:
        lease.holding.tenure.lose("deadline", f"its renewals stopped ({cause})")
