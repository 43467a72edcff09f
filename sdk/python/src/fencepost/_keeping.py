"""Tracks the leases of one hold, from their grants to their releases."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ._flow import Flow
from ._holding import Holding
from ._renewing import Scheduled
from .errors import FencepostError, LeaseLost


class _Scheduler(Protocol):
    def add(self, lease: Scheduled) -> None: ...
    def remove(self, lease: Scheduled) -> None: ...
    def review_soon(self) -> None: ...


# Every lease that this process holds, by id.
_held: dict[str, tuple[Holding, _Scheduler]] = {}


def report_revoked(lease_id: str) -> None:
    """Tells the lease's holder at once, if that is in this process. Any thread may call it."""
    if found := _held.get(lease_id):
        holding, scheduler = found
        holding.tenure.ended_on_server("revoked")
        scheduler.review_soon()


class LeaseSet:
    """The leases of one hold. The scheduler renews each from the moment that it is added."""

    def __init__(self, scheduler: _Scheduler) -> None:
        self._scheduler = scheduler
        self._scheduled: list[Scheduled] = []
        self.signal_loss: Callable[[], None] = lambda: None

    @property
    def holdings(self) -> list[Holding]:
        """Empty after `end`, and in the child of a fork, which must release nothing."""
        return [each.holding for each in self._scheduled if not each.holding.tenure.inherited]

    def add(self, holding: Holding) -> None:
        scheduled = Scheduled(holding, lambda: self.signal_loss())
        self._scheduled.append(scheduled)
        self._scheduler.add(scheduled)
        _held[holding.grant.lease_id] = holding, self._scheduler

    def end(self) -> list[Holding]:
        """Stops renewing the leases, and returns them for the caller to release."""
        holdings = self.holdings
        for holding in holdings:
            holding.tenure.end()
            _held.pop(holding.grant.lease_id, None)
        while holdings and self._scheduled:
            self._scheduler.remove(self._scheduled.pop())
        return holdings


def give_back_unused(holdings: Sequence[Holding]) -> Flow[None]:
    for holding in holdings:
        yield from holding.give_back_unused()


def give_back(
    holdings: Sequence[Holding], results: Sequence[Any], *, succeeded: bool
) -> Flow[None]:
    """Tries every release, then raises the first error. After a loss, no lease is completed."""
    lost = any(holding.tenure.state == "lost" for holding in holdings)
    errors = []
    for holding, result in zip(holdings, results, strict=True):
        if lost:
            succeeded, result = False, {"error": "lease lost: another in its group"}
        try:
            yield from holding.give_back(succeeded=succeeded, result=result)
        except FencepostError as error:
            lost = lost or isinstance(error, LeaseLost)
            errors.append(error)
    if errors:
        raise errors[0]
