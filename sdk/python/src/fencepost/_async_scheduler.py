"""Renews an asyncio client's leases, with one timer for all and a task for each call."""

import asyncio
import os

from ._connections import AsyncConnections
from ._flow import run_async
from ._renewing import Scheduled, abandon
from ._schedule import Attempt, Schedule
from ._settings import Settings


class AsyncScheduler:
    """Serves one event loop of one process."""

    def __init__(self, settings: Settings, http: AsyncConnections) -> None:
        self._settings, self._http = settings, http
        self._pid = os.getpid()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._schedule = Schedule(settings)
        self._leases: set[Scheduled] = set()
        self._sending: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None

    def add(self, lease: Scheduled) -> None:
        self._loop = asyncio.get_running_loop()
        self._leases.add(lease)
        self._schedule.add(lease)
        self._set_timer()

    def remove(self, lease: Scheduled) -> None:
        self._leases.discard(lease)
        self._schedule.remove(lease)
        if not self._leases:
            for task in self._sending:
                task.cancel()
            # Start a new schedule, because the old one counts the cancelled calls as in flight.
            self._schedule = Schedule(self._settings)
            self._set_timer()

    def review_soon(self) -> None:
        """Has the schedule check for losses now. Any thread may call it."""
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._review)

    def _review(self) -> None:
        self._schedule.review_soon()
        self._set_timer()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._leases:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(self._schedule.seconds_to_sleep(), self._advance)

    def _advance(self) -> None:
        if os.getpid() != self._pid:
            return
        for attempt in self._schedule.advance():
            task = asyncio.create_task(self._send(self._schedule, attempt), name="fencepost-renew")
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
        self._set_timer()

    async def _send(self, schedule: Schedule, attempt: Attempt) -> None:
        try:
            await run_async(attempt.flow, self._http)
        except Exception as error:
            abandon(attempt.leases, error)
        finally:
            schedule.finished(attempt)
        self._advance()
