"""The asyncio client."""

import asyncio
import os
import ssl
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from . import _lease_calls, _project_calls, _resource_calls, _values
from ._async_campaign import Campaigns
from ._async_lease import AsyncLease, held
from ._async_scheduler import AsyncScheduler
from ._connections import AsyncConnections
from ._flow import Flow, run_async
from ._hold import AsyncHold
from ._holding import Holding, take, win_term
from ._methods import describe
from ._observing import next_change
from ._settings import Settings
from ._terms import Terms, fields_of
from .models import ResourceStatus

P = ParamSpec("P")
T = TypeVar("T")


def _awaitable(
    call: Callable[Concatenate[Settings, P], Flow[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await run_async(call(self._settings, *args, **kwargs), self._http)

    describe(method, call, "AsyncClient")
    return method


class AsyncClient:
    """`Client` for asyncio: the same arguments and calls, awaited."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout_seconds: float = 15,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        self._settings = Settings.resolve(url, api_key, timeout_seconds)
        self._http = AsyncConnections(self._settings, ssl_context)
        self._campaigns = Campaigns()
        # Each lasts as long as its leases refer to it.
        self._schedulers: weakref.WeakValueDictionary[object, AsyncScheduler] = (
            weakref.WeakValueDictionary()
        )

    def hold(
        self,
        resource: str,
        *,
        ttl_seconds: int = 60,
        wait_seconds: float = 0,
        once: bool = False,
        once_per: str | None = None,
        max_attempts: int | None = None,
        run_id: str | None = None,
        capacity: int | None = None,
        mode: _values.Mode | None = None,
        paths: _values.Paths | None = None,
        agent_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        process_session_id: str | None = None,
        margin_seconds: float | None = None,
        cancel_on_loss: bool = True,
    ) -> AsyncHold:
        """Holds a lease for the length of an `async with` block, as `Client.hold` does.

        On loss the block is cancelled and ends in `LeaseLost`. Work that cancellation does not
        stop, such as a thread, needs `cancel_on_loss=False` and must watch the lease itself.
        Renewals run on the event loop, so work that blocks it must call `wait_until_safe()`
        between short steps.

        It also decorates an `async def`.
        """
        fields = fields_of(
            resource, capacity, mode, paths, agent_id, metadata, process_session_id, run_id
        )

        @asynccontextmanager
        async def begin() -> AsyncIterator[AsyncLease]:
            terms = Terms.checked(
                fields,
                ttl_seconds,
                margin_seconds,
                once=once,
                once_per=once_per,
                max_attempts=max_attempts,
            )
            taking = take(self._settings, terms, wait_seconds)
            cancels = _values.switch("cancel_on_loss", cancel_on_loss)
            async with self._held(taking, cancel_on_loss=cancels) as lease:
                yield lease

        return AsyncHold(begin)

    def campaign(
        self,
        resource: str,
        *,
        ttl_seconds: int = 60,
        capacity: int | None = None,
        mode: _values.Mode | None = None,
        paths: _values.Paths | None = None,
        agent_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        process_session_id: str | None = None,
        margin_seconds: float | None = None,
    ) -> AsyncGenerator[AsyncLease, None]:
        """Queues without limit, and yields a lease for each term, as `Client.campaign` does.

        A loop's body cannot be cancelled by what it loops over. Put the work in
        `async with lease.until_lost():`, which a loss cancels, or watch `lease.lost`.
        """
        fields = fields_of(resource, capacity, mode, paths, agent_id, metadata, process_session_id)
        terms = Terms.checked(fields, ttl_seconds, margin_seconds)
        return self._campaigns.start(
            lambda: self._held(win_term(self._settings, terms), cancel_on_loss=False)
        )

    async def observe(self, resource: str) -> AsyncGenerator[ResourceStatus, None]:
        """Yields the status now and after each change, through outages. It may skip steps."""
        status = None
        while True:
            status = await run_async(next_change(self._settings, resource, status), self._http)
            yield status

    @asynccontextmanager
    async def _held(
        self, taking: Flow[Holding], *, cancel_on_loss: bool
    ) -> AsyncIterator[AsyncLease]:
        holding = await run_async(taking, self._http)
        owner = (os.getpid(), asyncio.get_running_loop())
        scheduler = self._schedulers.setdefault(owner, AsyncScheduler(self._settings, self._http))
        async with held(holding, self._http, scheduler, cancel_on_loss=cancel_on_loss) as lease:
            yield lease

    acquire = _awaitable(_lease_calls.acquire)
    acquire_batch = _awaitable(_lease_calls.acquire_batch)
    renew = _awaitable(_lease_calls.renew)
    release = _awaitable(_lease_calls.release)
    renew_many = _awaitable(_lease_calls.renew_many)
    release_many = _awaitable(_lease_calls.release_many)
    checkpoint = _awaitable(_lease_calls.checkpoint)
    drop_checkpoint = _awaitable(_lease_calls.drop_checkpoint)
    revoke = _awaitable(_lease_calls.revoke)
    get_lease = _awaitable(_lease_calls.get_lease)
    list_leases = _awaitable(_lease_calls.list_leases)
    incidents = _awaitable(_lease_calls.incidents)

    status = _awaitable(_resource_calls.status)
    progress = _awaitable(_resource_calls.progress)
    wait = _awaitable(_resource_calls.wait)
    verify = _awaitable(_resource_calls.verify)
    conflicts = _awaitable(_resource_calls.conflicts)
    history = _awaitable(_resource_calls.history)
    list_resources = _awaitable(_resource_calls.list_resources)
    get_policy = _awaitable(_resource_calls.get_policy)
    set_policy = _awaitable(_resource_calls.set_policy)
    update_policy = _awaitable(_resource_calls.update_policy)
    delete_policy = _awaitable(_resource_calls.delete_policy)
    clear_checkpoint = _awaitable(_resource_calls.clear_checkpoint)

    usage = _awaitable(_project_calls.usage)
    usage_breakdown = _awaitable(_project_calls.usage_breakdown)
    audit = _awaitable(_project_calls.audit)
    list_keys = _awaitable(_project_calls.list_keys)
    create_key = _awaitable(_project_calls.create_key)
    rotate_key = _awaitable(_project_calls.rotate_key)
    revoke_key = _awaitable(_project_calls.revoke_key)
    sign_up = _awaitable(_project_calls.sign_up)
    confirm_sign_up = _awaitable(_project_calls.confirm_sign_up)

    async def aclose(self) -> None:
        """Ends the calls that other tasks have open, which raise `RuntimeError`."""
        try:
            await self._campaigns.await_releases(self._settings.timeout_seconds)
        finally:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
