"""What the work sees of the leases that it runs under."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from ._flow import Flow, T
from ._holding import Holding
from ._tenure import LeaseState, Tenure


class Held:
    """One lease, or a group, which is as safe as the least safe of its leases."""

    _tenures: Sequence[Tenure]

    @property
    def safe(self) -> bool:
        """Whether to start more work: false from a failed renewal until one succeeds."""
        return all(tenure.state == "held" for tenure in self._tenures)

    @property
    def seconds_left(self) -> float:
        """Time to the deadline, which is never later than the server's expiry."""
        return min(tenure.seconds_left() for tenure in self._tenures)

    def _raise_if_lost(self) -> None:
        for tenure in self._tenures:
            tenure.raise_if_lost()

    def _raise_if_over(self) -> None:
        self._raise_if_lost()
        self._tenures[0].raise_if_over()

    def _pauses_until_safe(self) -> Iterator[float]:
        """Yields pauses until it is safe. They grow, so that polling does not starve renewals."""
        seen, pause = [(tenure, tenure.renewals) for tenure in self._tenures], 0.005
        while any(tenure.must_wait(renewals) for tenure, renewals in seen):
            if any_lost(self._tenures):
                return
            yield pause
            pause = min(pause * 1.3, 0.25)


def any_lost(tenures: Sequence[Tenure]) -> bool:
    return any(tenure.state == "lost" for tenure in tenures)


class BaseLease(Held, ABC):
    def __init__(self, holding: Holding) -> None:
        self._holding = holding
        self._tenure = holding.tenure
        grant = holding.grant
        self.resource = grant.resource
        self.lease_id = grant.lease_id
        self.fencing_token = grant.fencing_token
        """Send this, and `slot`, with every write to a guarded store."""
        self.slot = grant.slot
        self.run_id = grant.run_id
        self.attempt = grant.attempt
        """With `once`, which attempt at the work this is, from 1."""
        self.mode = grant.mode
        self.paths = grant.paths
        """As the server normalized them. None if the lease covers the whole resource."""
        self.checkpoint = grant.checkpoint
        """What an earlier holder last saved, if anything."""
        self.previous = grant.previous
        """The previous holder, and how its lease ended."""
        self.result: Any = None
        """With `once`, the JSON value to record in the completion receipt."""

    @property
    def state(self) -> LeaseState:
        return self._tenure.state

    def __repr__(self) -> str:
        return f"<Lease {self.resource!r} token={self.fencing_token} {self.state}>"

    @abstractmethod
    def _call_blocking(self, call: Flow[T]) -> T:
        """Makes a call for code that blocks, on any thread."""
