"""Decides which of a client's leases to renew, in which calls, and which are lost.

It does no I/O and takes no lock. Each client's scheduler drives it from one thread or event loop.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, TypeAlias

from . import _clock
from ._flow import Flow
from ._renewing import Scheduled, renew_alone, renew_together
from ._settings import Settings

CallKind: TypeAlias = Literal["together", "alone", "slow"]

# Each kind has its own limit, so that calls on locked resources leave room for the rest.
_MAX_IN_FLIGHT: dict[CallKind, int] = {"together": 8, "alone": 16, "slow": 8}
_LEASES_PER_CALL = 500
# A review scans every lease, so events that come close together share one review.
_REVIEW_GAP_SECONDS = 0.01


@dataclass(frozen=True)
class Attempt:
    kind: CallKind
    leases: list[Scheduled]
    flow: Flow[None]


class Schedule:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._leases: set[Scheduled] = set()
        self._idle: set[Scheduled] = set()
        # Leases that are ready to be sent, most urgent first. The dicts serve as ordered sets.
        self._ready: dict[Scheduled, None] = {}
        self._ready_slow: dict[Scheduled, None] = {}
        self._in_flight: Counter[CallKind] = Counter()
        self._review_at = math.inf
        self._reviewed_at = -math.inf

    def add(self, lease: Scheduled) -> None:
        self._leases.add(lease)
        self._mark_idle(lease)

    def remove(self, lease: Scheduled) -> None:
        self._leases.discard(lease)
        self._idle.discard(lease)
        self._ready.pop(lease, None)
        self._ready_slow.pop(lease, None)

    def finished(self, attempt: Attempt) -> None:
        self._in_flight[attempt.kind] -= 1
        for lease in attempt.leases:
            if lease in self._leases:
                self._mark_idle(lease)

    def review_soon(self) -> None:
        """Has the next `advance` check every lease, after a holder's call found a loss."""
        self._review_at = -math.inf

    def seconds_to_sleep(self) -> float:
        return min(max(self._wake_at() - _clock.now(), 0), _clock.TICK_SECONDS)

    def advance(self) -> list[Attempt]:
        """Signals the losses, and gives the calls to start. Pass each to `finished` when done."""
        now = _clock.now()
        if now >= self._wake_at():
            self._review(now)
        return list(self._attempts())

    def _wake_at(self) -> float:
        return max(self._review_at, self._reviewed_at + _REVIEW_GAP_SECONDS)

    def _mark_idle(self, lease: Scheduled) -> None:
        self._idle.add(lease)
        self._review_at = min(self._review_at, lease.due_at, lease.holding.tenure.ends_at)

    def _review(self, now: float) -> None:
        for lease in [each for each in self._leases if each.holding.tenure.ends_at <= now]:
            # A renewal may have come back since, in another thread.
            if not lease.holding.tenure.running:
                self.remove(lease)
                lease.signal_loss()

        if any(lease.due_at <= now for lease in self._idle):
            ready = [lease for lease in self._idle if lease.ready_at <= now]
            self._idle.difference_update(ready)
            for lease in sorted(ready, key=lambda each: each.holding.tenure.ends_at):
                (self._ready_slow if lease.locked else self._ready)[lease] = None

        self._reviewed_at = now
        self._review_at = min(
            min((lease.due_at for lease in self._idle), default=math.inf),
            min((lease.holding.tenure.ends_at for lease in self._leases), default=math.inf),
        )

    def _attempts(self) -> Iterator[Attempt]:
        while self._ready_slow and self._has_room("slow"):
            yield self._start("slow", self._ready_slow)
        if len(self._ready) == 1 and self._has_room("alone"):
            yield self._start("alone", self._ready)
        # A call for many leases never waits for a lock, so it takes the locked leases that are left
        # over.
        self._ready.update(self._ready_slow)
        self._ready_slow.clear()
        while self._ready and self._has_room("together"):
            yield self._start("together", self._ready)

    def _has_room(self, kind: CallKind) -> bool:
        return self._in_flight[kind] < _MAX_IN_FLIGHT[kind]

    def _start(self, kind: CallKind, ready: dict[Scheduled, None]) -> Attempt:
        leases = list(islice(ready, _LEASES_PER_CALL if kind == "together" else 1))
        for lease in leases:
            del ready[lease]
        self._in_flight[kind] += 1
        if kind == "together":
            return Attempt(kind, leases, renew_together(self._settings, leases))
        return Attempt(kind, leases, renew_alone(self._settings, leases[0]))
