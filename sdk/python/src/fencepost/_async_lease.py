"""Holding a lease from asyncio: one task renews, and one with no I/O watches the clock."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx

from ._clock import TICK_SECONDS
from ._flow import run_async
from ._holding import Holding
from ._lease import UNCERTAIN_POLL_SECONDS, BaseLease


class AsyncLease(BaseLease):
    """A lease held by `AsyncClient.hold`."""

    def __init__(self, holding: Holding, http: httpx.AsyncClient) -> None:
        super().__init__(holding)
        self._http = http
        self._saving = asyncio.Lock()
        self.lost = asyncio.Event()
        """Set on loss."""

    async def wait_until_safe(self) -> None:
        """Call before each piece of work. Waits while uncertain; raises `LeaseLost` if lost."""
        # Always yields, so that a loop with no other await still lets renewals run.
        await asyncio.sleep(0)
        while self.state == "uncertain":
            await asyncio.sleep(UNCERTAIN_POLL_SECONDS)
        self._tenure.raise_if_over()

    async def save_checkpoint(self, data: Any) -> None:
        """Saves JSON for a successor to resume from. Raises `LeaseLost` if the lease has ended."""
        async with self._saving:
            await run_async(self._holding.save(data), self._http)


@asynccontextmanager
async def held(
    holding: Holding, http: httpx.AsyncClient, *, cancel_on_loss: bool
) -> AsyncIterator[AsyncLease]:
    lease, tenure = AsyncLease(holding, http), holding.tenure
    # A timeout with no deadline is a cancel scope: it tells our cancellation from the caller's.
    scope = asyncio.timeout(None)

    async def renew() -> None:
        try:
            await run_async(holding.keep(), http)
        except Exception as error:  # Such as a client that was closed under the lease.
            tenure.lose("deadline", f"its renewals stopped ({error})")

    async def watch() -> None:
        while tenure.running:
            await asyncio.wait([renewer], timeout=min(tenure.seconds_to_loss(), TICK_SECONDS))
        lease.lost.set()
        if cancel_on_loss:
            scope.reschedule(0)

    renewer = asyncio.create_task(renew(), name="fencepost-renew")
    watcher = asyncio.create_task(watch(), name="fencepost-watch")
    succeeded = False
    try:
        async with scope:
            yield lease
        succeeded = True
    except TimeoutError:
        if not scope.expired():
            raise
    finally:
        tenure.end()
        renewer.cancel()
        watcher.cancel()
        if tenure.state == "lost":
            lease.lost.set()
        giving_back = holding.give_back(succeeded=succeeded, result=lease.result)
        await _despite_cancellation(asyncio.create_task(run_async(giving_back, http)))
    tenure.raise_if_lost()


async def _despite_cancellation(task: asyncio.Task[None]) -> None:
    """Lets the release, which is bounded, finish before a cancellation goes on."""
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
