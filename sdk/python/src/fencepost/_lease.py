"""What the work sees of the lease that it runs under."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from ._flow import Flow, T
from ._holding import Holding
from ._tenure import LeaseState


class BaseLease(ABC):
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
        """In the server's form. None if the lease covers the whole resource."""
        self.checkpoint = grant.checkpoint
        """What an earlier holder last saved, if anything."""
        self.previous = grant.previous
        """The previous holder, and how its lease ended."""
        self.result: Any = None
        """With `once`, the JSON value to record in the completion receipt."""

    @property
    def state(self) -> LeaseState:
        return self._tenure.state

    @property
    def safe(self) -> bool:
        """Whether to start more work: false from a failed renewal until one succeeds."""
        return self.state == "held"

    @property
    def seconds_left(self) -> float:
        """Time to the deadline, which is never later than the server's expiry."""
        return self._tenure.seconds_left()

    def __repr__(self) -> str:
        return f"<Lease {self.resource!r} token={self.fencing_token} {self.state}>"

    @abstractmethod
    def _call_blocking(self, call: Flow[T]) -> T:
        """Makes a call for code that blocks, on any thread."""

    def _pauses_until_safe(self) -> Iterator[float]:
        """They grow, so that thousands of waiting holders leave time for the renewals."""
        renewals, pause = self._tenure.renewals, 0.005
        while self._tenure.must_wait(renewals):
            yield pause
            pause = min(pause * 1.3, 0.25)
