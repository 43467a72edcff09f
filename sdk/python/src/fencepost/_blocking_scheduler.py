"""Renews a blocking client's leases.

One thread, which does no I/O, runs the schedule while any lease is held. Each call in flight has a
thread of its own, and the schedule limits how many there are.
"""

import os
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ._connections import Connections
from ._flow import run_blocking
from ._renewing import Scheduled, abandon, retry_later
from ._schedule import Attempt, Schedule
from ._settings import Settings
from .errors import FencepostError

_STOP_SECONDS = 0.25


class Scheduler:
    """Serves one process. The child of a fork needs its own."""

    def __init__(self, settings: Settings, http: Connections) -> None:
        self._settings, self._http = settings, http
        # Re-entrant: a signal handler or the garbage collector may end a hold.
        self._lock = threading.RLock()
        self._leases: set[Scheduled] = set()
        self._timer: _Timer | None = None

    def add(self, lease: Scheduled) -> None:
        with self._lock:
            self._leases.add(lease)
            timer = self._timer = self._timer or _Timer(self._settings, self._http)
            timer.inbox.put(partial(timer.schedule.add, lease))

    def remove(self, lease: Scheduled) -> None:
        with self._lock:
            self._leases.discard(lease)
            if not (timer := self._timer):
                return
            timer.inbox.put(partial(timer.schedule.remove, lease))
            if self._leases:
                return
            self._timer = None
        timer.stop()

    def review_soon(self) -> None:
        if timer := self._timer:
            timer.inbox.put(timer.schedule.review_soon)


class _Timer:
    """Only its thread changes the schedule. Other threads post their changes to `inbox`."""

    def __init__(self, settings: Settings, http: Connections) -> None:
        self.schedule = Schedule(settings)
        self.inbox: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._http = http
        self._pid = os.getpid()
        self._thread = threading.Thread(target=self._run, name="fencepost-watch", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Stops the thread without waiting for renewals in flight, which cannot revive a lease."""
        self.inbox.put(None)
        if self._thread is not threading.current_thread():
            self._thread.join(_STOP_SECONDS)

    def _run(self) -> None:
        while True:
            with suppress(queue.Empty):
                change = self.inbox.get(timeout=self.schedule.seconds_to_sleep())
                self._halt_if_forked()
                if change is None:
                    return
                change()
            self._halt_if_forked()
            for attempt in self.schedule.advance():
                self._start(attempt)

    def _start(self, attempt: Attempt) -> None:
        try:
            threading.Thread(
                target=self._send, args=[attempt], name="fencepost-renew", daemon=True
            ).start()
        except RuntimeError as error:  # The process is at its limit of threads.
            retry_later(attempt.leases, FencepostError(str(error)))
            self.schedule.finished(attempt)

    def _send(self, attempt: Attempt) -> None:
        try:
            run_blocking(attempt.flow, self._http)
        except Exception as error:
            self._halt_if_forked()
            abandon(attempt.leases, error)
        self.inbox.put(partial(self.schedule.finished, attempt))

    def _halt_if_forked(self) -> None:
        # Under gevent a thread survives a fork, but `threading` forgets it and fails if it ends. So
        # in the child the thread blocks for ever.
        if os.getpid() != self._pid:
            threading.Event().wait()
