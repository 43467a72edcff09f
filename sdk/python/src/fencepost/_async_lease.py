"""Holding leases from asyncio."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, nullcontext
from typing import Any, Literal

from ._async_scheduler import AsyncScheduler
from ._connections import AsyncConnections, Connections
from ._flow import Flow, T, run_async, run_blocking
from ._holding import Holding
from ._keeping import LeaseSet, give_back, give_back_unused
from ._lease import BaseLease, Held, any_lost
from ._settings import Settings
from ._taking import Taking
from ._tenure import Tenure
from .errors import LeaseLost, Stale


class _Lost(asyncio.Event):
    """An event that checks the clock, so that it shows a loss before the scheduler has run."""

    def __init__(self, tenures: Sequence[Tenure], scheduler: AsyncScheduler) -> None:
        super().__init__()
        self._tenures, self._scheduler = tenures, scheduler

    def is_set(self) -> bool:
        return any_lost(self._tenures) or super().is_set()

    async def wait(self) -> Literal[True]:
        if self.is_set() and not super().is_set() and not self._tenures[0].inherited:
            self._scheduler.review_soon()  # So that the block is cancelled at once.
        return self.is_set() or await super().wait()


class _Watched(Held):
    def __init__(self, tenures: Sequence[Tenure], scheduler: AsyncScheduler) -> None:
        self._tenures = tenures
        self._scopes: list[asyncio.Timeout] = []
        self.lost: asyncio.Event = _Lost(tenures, scheduler)
        """Set on loss."""

    async def wait_until_safe(self) -> None:
        """Call before each piece of work. Waits for a renewal that is due or failing.

        Raises `LeaseLost` after a loss.
        """
        # Always yields, so that a loop with no other await still lets renewals run.
        await asyncio.sleep(0)
        for pause in self._pauses_until_safe():
            await asyncio.sleep(pause)
        self._raise_if_over()

    @asynccontextmanager
    async def until_lost(self) -> AsyncIterator[None]:
        """On loss, cancels the block and ends it quietly, so that a campaign goes on."""
        try:
            async with self._cancelled_on_loss():
                if self.lost.is_set():
                    self._signal_loss()
                yield
        except (LeaseLost, Stale):
            if not self.lost.is_set():
                raise

    @asynccontextmanager
    async def _cancelled_on_loss(self) -> AsyncIterator[None]:
        # A timeout with no deadline serves as a cancel scope: it tells a cancellation for a loss
        # from one by the caller.
        scope = asyncio.timeout(None)
        try:
            async with scope:
                self._scopes.append(scope)
                try:
                    yield
                finally:
                    self._scopes.remove(scope)
        except TimeoutError:
            if scope.expired():
                try:
                    self._raise_if_lost()
                except LeaseLost as loss:
                    raise loss from None
            raise

    def _signal_loss(self) -> None:
        if any_lost(self._tenures):
            self.lost.set()
            for scope in self._scopes:
                if scope.when() is None:
                    scope.reschedule(0)


class AsyncLease(BaseLease, _Watched):
    """A lease held by `AsyncClient.hold`."""

    def __init__(self, holding: Holding, http: AsyncConnections, scheduler: AsyncScheduler) -> None:
        BaseLease.__init__(self, holding)
        _Watched.__init__(self, [holding.tenure], scheduler)
        self._http = http
        self._scheduler = scheduler
        self._saving = asyncio.Lock()

    async def save_checkpoint(self, data: Any) -> None:
        """Saves JSON for a successor to resume from. Raises `LeaseLost` if the lease has ended."""
        await self._in_turn(self._holding.save(data))

    async def drop_checkpoint(self) -> None:
        """Lets the next holder start afresh. Raises `LeaseLost` if the lease has ended."""
        await self._in_turn(self._holding.drop())

    async def publish(self, metadata: Mapping[str, Any]) -> None:
        """Replaces the metadata that observers see. Raises `LeaseLost` if the lease has ended."""
        await self._in_turn(self._holding.publish(metadata))

    def _call_blocking(self, call: Flow[T]) -> T:
        # Not through the event loop, which the caller may be blocking.
        with closing(Connections(self._holding.settings, self._http.ssl_context)) as http:
            return run_blocking(call, http)

    async def _in_turn(self, change: Flow[None]) -> None:
        if self._tenure.inherited:  # The lock may have been held at the fork.
            self._tenure.raise_if_lost()
        async with self._saving:
            try:
                await run_async(change, self._http)
            except LeaseLost:
                self._scheduler.review_soon()  # So that the block is cancelled at once.
                raise


class AsyncLeaseGroup(_Watched):
    """The leases held by `AsyncClient.hold_any` or `hold_all`. It is lost when any of them is."""

    def __init__(self, leases: Sequence[AsyncLease], scheduler: AsyncScheduler) -> None:
        super().__init__([lease._tenure for lease in leases], scheduler)
        self.leases = tuple(leases)
        """The leases, in the order in which their names were given."""

    def _signal_loss(self) -> None:
        for lease in self.leases:
            lease._signal_loss()
        super()._signal_loss()


@asynccontextmanager
async def held(
    taking: Taking,
    settings: Settings,
    http: AsyncConnections,
    scheduler: AsyncScheduler,
    *,
    cancel_on_loss: bool,
) -> AsyncIterator[AsyncLeaseGroup]:
    lease_set = LeaseSet(scheduler)
    try:
        holdings = await run_async(taking(settings, lease_set), http)
        group = AsyncLeaseGroup([AsyncLease(each, http, scheduler) for each in holdings], scheduler)
        lease_set.signal_loss = group._signal_loss

        async def finish(results: list[Any], *, succeeded: bool) -> None:
            if not lease_set.end():
                holdings[0].leave_to_parent(succeeded=succeeded)
                return
            group._signal_loss()
            await _despite_cancellation(give_back(holdings, results, succeeded=succeeded), http)
            if succeeded:
                group._raise_if_lost()

        try:
            async with group._cancelled_on_loss() if cancel_on_loss else nullcontext():
                yield group
        except BaseException as cause:
            for holding in holdings:
                holding.explain_exit(cause)
            await finish([holding.failure_result(cause) for holding in holdings], succeeded=False)
            raise
        await finish([lease.result for lease in group.leases], succeeded=True)
    finally:
        if unused := lease_set.end():
            await _despite_cancellation(give_back_unused(unused), http)


async def _despite_cancellation(releases: Flow[None], http: AsyncConnections) -> None:
    """Lets the releases finish before a cancellation goes on. Each release has a timeout."""
    task = asyncio.create_task(run_async(releases, http))
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
