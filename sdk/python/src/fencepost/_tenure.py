"""The state of a held lease. It does no I/O, and checks the clock each time it is read.

It cannot stop work that is already running. Only a guard in the store can refuse a late write.
"""

import math
import os
import random
import threading
from dataclasses import dataclass
from typing import Literal, TypeAlias

from . import _clock, _values
from .errors import FencepostError, InvalidRequest, LeaseLost, NotFound, Unauthorized

LeaseState: TypeAlias = Literal["held", "uncertain", "lost", "released"]

# Causes of a loss: the reason, and the words for the error's message.
_UNANSWERED = ("deadline", "no renewal was answered in time")
_CAPPED = ("max_hold", "it reached its policy's max_hold_seconds")


@dataclass(frozen=True)
class Timing:
    ttl_seconds: int
    margin_seconds: float

    @classmethod
    def checked(cls, ttl_seconds: int, margin_seconds: float | None) -> "Timing":
        if not isinstance(ttl_seconds, int | float) or not ttl_seconds >= 1:
            raise InvalidRequest("ttl_seconds must be a number, 1 or more.", field="ttl_seconds")
        margin = ttl_seconds / 5
        if margin_seconds is not None:
            margin = _values.seconds("margin_seconds", margin_seconds)
        if not 0 < margin <= ttl_seconds / 2:
            raise InvalidRequest(
                "margin_seconds must be above 0 and at most half of ttl_seconds,"
                " to leave time for a renewal.",
                field="margin_seconds",
            )
        return cls(ttl_seconds, margin)

    @property
    def attempt_seconds(self) -> float:
        """The timeout of one renewal. It is short, so that a lost reply leaves time for a retry."""
        return min(max(self.ttl_seconds / 6, 0.5), 6.0)


class Tenure:
    def __init__(self, resource: str, timing: Timing, deadline: float) -> None:
        self.timing = timing
        self.deadline = deadline
        self.renewals = 0
        self.renew_at = self._next_renewal()
        self._resource = resource
        self._holder = os.getpid()
        self._lock = threading.RLock()  # Re-entrant: a signal handler may read the state.
        self._state: LeaseState = "held"
        self._loss: tuple[str, str] | None = None
        self._pending_loss: tuple[str, str] = _UNANSWERED

    @property
    def inherited(self) -> bool:
        """True in the child of a fork, which hears of neither renewals nor the lease's end."""
        return os.getpid() != self._holder

    @property
    def state(self) -> LeaseState:
        # Check this before taking the lock, which a thread of the parent may have held at the fork.
        if self.inherited:
            return "lost"
        # Read the clock here and not only in a timer, so that the state is right just after a
        # pause.
        with self._lock:
            if self._state in ("held", "uncertain") and self.ends_at <= _clock.now():
                self._state, self._loss = "lost", self._pending_loss
            return self._state

    @property
    def running(self) -> bool:
        return self.state in ("held", "uncertain")

    @property
    def ends_at(self) -> float:
        """When the lease counts as lost unless it is renewed. It takes no lock, so it is cheap."""
        if self._state in ("lost", "released"):
            return -math.inf
        return self.deadline - self.timing.margin_seconds

    def seconds_left(self) -> float:
        return 0 if self.inherited else max(self.deadline - _clock.now(), 0)

    def seconds_to_loss(self) -> float:
        return self.seconds_left() - self.timing.margin_seconds

    def must_wait(self, renewals_seen: int) -> bool:
        """Whether work should pause: the lease is uncertain, or a renewal is due.

        Under an event loop or gevent, work that blocks would starve the renewal. The work waits for
        only one renewal, because on a slow network the next is due at once.
        """
        due = self.renewals == renewals_seen and _clock.now() >= self.renew_at
        return self.state == "uncertain" or (due and self.running)

    def _next_renewal(self) -> float:
        return self.deadline - self.timing.ttl_seconds * random.uniform(2 / 3, 0.7)

    def renewed(self, deadline: float, *, renewable: bool) -> None:
        with self._lock:
            if self.running:
                self._state, self.deadline = "held", max(self.deadline, deadline)
                self.renewals += 1
                # Keep renewing a lease at its max_hold_seconds, to learn of a revoke or a raised
                # limit.
                capped_at = _clock.now() + self.timing.ttl_seconds / 3
                self.renew_at = self._next_renewal() if renewable else capped_at
                self._pending_loss = _UNANSWERED if renewable else _CAPPED

    def mark_uncertain(self, why: str) -> None:
        with self._lock:
            if self.running:
                self._state = "uncertain"
                self._pending_loss = (
                    "deadline",
                    f"it could not be renewed in time. {why.rstrip('.')}",
                )

    def lose(self, reason: str, why: str) -> None:
        if self.inherited:  # The lock may have been held at the fork.
            return
        with self._lock:
            if self.running:
                self._state, self._loss = "lost", (reason, why.rstrip("."))

    def ended_on_server(self, reason: str) -> None:
        self.lose(reason, f"the server says that it ended ({reason})")

    def lose_if_ended(self, error: FencepostError) -> None:
        """Marks the lease as lost if this error, from a call on the lease, is final."""
        if isinstance(error, LeaseLost):
            self.ended_on_server(error.reason)
        elif isinstance(error, NotFound | Unauthorized):
            self.lose(error.status.lower(), str(error))

    def end(self) -> None:
        """The work has stopped, so nothing that happens from now on is a loss."""
        with self._lock:
            if self.running:
                self._state = "released"

    @property
    def loss_reason(self) -> str | None:
        return self._loss[0] if self.state == "lost" and self._loss else None

    def raise_if_lost(self) -> None:
        if self.inherited:
            raise LeaseLost(
                f"The lease on {self._resource!r} belongs to the process that this one was forked"
                " from: watch it there, or take a lease of your own after the fork.",
                reason="forked",
            )
        if self.state == "lost" and self._loss:
            reason, why = self._loss
            raise LeaseLost(f"The lease on {self._resource!r} is lost: {why}.", reason=reason)

    def raise_if_too_late(self) -> None:
        """Allows a last checkpoint or write in the margin between a loss and the deadline."""
        if self.state == "released" or self.seconds_left() == 0:
            self.raise_if_over()

    def raise_if_over(self) -> None:
        self.raise_if_lost()
        if self._state == "released":
            raise LeaseLost(f"The lease on {self._resource!r} was released.", reason="released")
