"""Holding leases from threads."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ._blocking_scheduler import Scheduler
from ._connections import Connections
from ._flow import Flow, T, run_blocking
from ._holding import Holding
from ._keeping import LeaseSet, give_back, give_back_unused
from ._lease import BaseLease, Held, any_lost
from ._queue import log
from ._settings import Settings
from ._taking import Taking
from ._tenure import Tenure
from .errors import LeaseLost, Stale

# How long `on_lost` is waited for, beyond the lease's deadline.
_GRACE_SECONDS = 0.25


class _Lost(threading.Event):
    """An event that checks the clock, so that it shows a loss before the scheduler has run."""

    def __init__(self, tenures: Sequence[Tenure]) -> None:
        super().__init__()
        self._tenures = tenures

    def is_set(self) -> bool:
        return any_lost(self._tenures) or super().is_set()

    def wait(self, timeout: float | None = None) -> bool:
        return self.is_set() or super().wait(timeout) or self.is_set()


class _Watched(Held):
    def __init__(self, tenures: Sequence[Tenure]) -> None:
        self._tenures = tenures
        self.lost: threading.Event = _Lost(tenures)
        """Set on loss. `lost.wait(seconds)` is a sleep that ends early."""

    def wait_until_safe(self) -> None:
        """Call before each piece of work. Waits for a renewal that is due or failing.

        Raises `LeaseLost` after a loss.
        """
        for pause in self._pauses_until_safe():
            time.sleep(pause)
        self._raise_if_over()

    @contextmanager
    def until_lost(self) -> Iterator[None]:
        """Suppresses `LeaseLost` and `Stale` if this lease is lost, so that a campaign goes on."""
        try:
            yield
        except (LeaseLost, Stale):
            if not self.lost.is_set():
                raise


class Lease(BaseLease, _Watched):
    """A lease held by `Client.hold`. Safe to share between threads."""

    def __init__(self, holding: Holding, http: Connections, scheduler: Scheduler) -> None:
        BaseLease.__init__(self, holding)
        _Watched.__init__(self, [holding.tenure])
        self._http = http
        self._saving = threading.Lock()
        self._scheduler = scheduler

    def save_checkpoint(self, data: Any) -> None:
        """Saves JSON for a successor to resume from. Raises `LeaseLost` if the lease has ended."""
        self._in_turn(self._holding.save(data))

    def drop_checkpoint(self) -> None:
        """Lets the next holder start afresh. Raises `LeaseLost` if the lease has ended."""
        self._in_turn(self._holding.drop())

    def publish(self, metadata: Mapping[str, Any]) -> None:
        """Replaces the metadata that observers see. Raises `LeaseLost` if the lease has ended."""
        self._in_turn(self._holding.publish(metadata))

    def _in_turn(self, change: Flow[None]) -> None:
        if self._tenure.inherited:  # The lock may have been held at the fork.
            self._tenure.raise_if_lost()
        with self._saving:
            self._call_blocking(change)

    def _call_blocking(self, call: Flow[T]) -> T:
        try:
            return run_blocking(call, self._http)
        finally:
            if self.state == "lost" and not self._tenure.inherited:
                self._scheduler.review_soon()  # So that `on_lost` is called at once.


class LeaseGroup(_Watched):
    """The leases held by `Client.hold_any` or `hold_all`. It is lost when any of them is."""

    def __init__(self, leases: Sequence[Lease]) -> None:
        super().__init__([lease._tenure for lease in leases])
        self.leases = tuple(leases)
        """The leases, in the order in which their names were given."""


class _LossSignal:
    """Tells the work of a loss once, whether the scheduler or the block's end sees it first."""

    def __init__(self, group: LeaseGroup, on_lost: Callable[[LeaseLost], object] | None) -> None:
        self._group, self._on_lost = group, on_lost
        self._lock = threading.RLock()
        self._sent = False
        self._thread: threading.Thread | None = None

    def send(self) -> None:
        try:
            self._group._raise_if_lost()
        except LeaseLost as loss:
            with self._lock:
                for lease in self._group.leases:
                    if lease.state == "lost":
                        lease.lost.set()
                if not self._sent:
                    self._sent = True
                    self._group.lost.set()
                    self._start_on_lost(loss)

    def join(self, seconds: float) -> None:
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(seconds)

    def _start_on_lost(self, loss: LeaseLost) -> None:
        if not (on_lost := self._on_lost):
            return

        def call() -> None:
            try:
                on_lost(loss)
            except Exception:
                log.exception("on_lost failed for %r", self._group.leases[0].resource)

        # A thread of its own, so that a slow callback delays neither renewals nor other callbacks.
        thread = threading.Thread(target=call, name="fencepost-lost", daemon=True)
        try:
            thread.start()
        except RuntimeError:  # The process is at its limit of threads. The work must still stop.
            call()
        else:
            self._thread = thread


@contextmanager
def held(
    taking: Taking,
    settings: Settings,
    http: Connections,
    scheduler: Scheduler,
    on_lost: Callable[[LeaseLost], object] | None,
) -> Iterator[LeaseGroup]:
    lease_set = LeaseSet(scheduler)
    try:
        holdings = run_blocking(taking(settings, lease_set), http)
        group = LeaseGroup([Lease(holding, http, scheduler) for holding in holdings])
        signal = _LossSignal(group, on_lost)
        lease_set.signal_loss = signal.send

        def finish(results: list[Any], *, succeeded: bool) -> None:
            if not lease_set.end():
                holdings[0].leave_to_parent(succeeded=succeeded)
                return
            # `on_lost` may be what stops the work, so it finishes before the release.
            signal.send()
            signal.join(max(lease.seconds_left for lease in group.leases) + _GRACE_SECONDS)
            run_blocking(give_back(holdings, results, succeeded=succeeded), http)
            if succeeded:
                group._raise_if_lost()

        try:
            signal.send()  # The scheduler's thread may have found a loss just now.
            yield group
        except BaseException as cause:
            for holding in holdings:
                holding.explain_exit(cause)
            finish([holding.failure_result(cause) for holding in holdings], succeeded=False)
            raise
        finish([lease.result for lease in group.leases], succeeded=True)
    finally:
        if unused := lease_set.end():
            run_blocking(give_back_unused(unused), http)
