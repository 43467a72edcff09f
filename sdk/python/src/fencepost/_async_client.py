"""The asyncio client."""

import asyncio
import os
import ssl
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from . import _lease_calls, _project_calls, _resource_calls, _taking, _values
from ._async_campaign import Campaigns
from ._async_lease import AsyncLease, AsyncLeaseGroup, held
from ._async_scheduler import AsyncScheduler
from ._connections import AsyncConnections
from ._flow import Flow, describe_as_method, run_async
from ._hold import AsyncHold
from ._observing import next_change
from ._settings import Settings
from ._taking import Taking
from ._terms import Terms, fields_of
from .models import ResourceStatus

P = ParamSpec("P")
T = TypeVar("T")


def _awaitable(
    call: Callable[Concatenate[Settings, P], Flow[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await run_async(call(self._settings, *args, **kwargs), self._http)

    describe_as_method(method, call, "AsyncClient")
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
        # Weak, so that a scheduler lasts only as long as its leases refer to it.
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
        priority: int | None = None,
        supersede: int | None = None,
        min_hold_seconds: int | None = None,
        agent_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        process_session_id: str | None = None,
        margin_seconds: float | None = None,
        cancel_on_loss: bool = True,
    ) -> AsyncHold[AsyncLease]:
        """Holds a lease for the length of an `async with` block, as `Client.hold` does.

        On loss the block is cancelled and ends in `LeaseLost`. Work that cancellation does not
        stop, such as a thread, needs `cancel_on_loss=False` and must watch the lease itself.
        Renewals run on the event loop, so work that blocks it must call `wait_until_safe()`
        between short steps.

        It also decorates an `async def`.
        """
        fields = fields_of(
            agent_id,
            metadata,
            process_session_id,
            run_id,
            capacity,
            mode,
            paths,
            priority,
            supersede,
        )

        def begin() -> AbstractAsyncContextManager[AsyncLease]:
            terms = Terms.checked(
                fields,
                ttl_seconds,
                margin_seconds,
                min_hold_seconds,
                once=once,
                once_per=once_per,
                max_attempts=max_attempts,
            )
            return self._held_alone(_taking.one(resource, terms, wait_seconds), cancel_on_loss)

        return AsyncHold(begin)

    def hold_any(
        self,
        resources: Iterable[str],
        count: int = 1,
        *,
        ttl_seconds: int = 60,
        wait_seconds: float = 0,
        once: bool = False,
        once_per: str | None = None,
        max_attempts: int | None = None,
        run_id: str | None = None,
        min_hold_seconds: int | None = None,
        agent_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        process_session_id: str | None = None,
        margin_seconds: float | None = None,
        cancel_on_loss: bool = True,
    ) -> AsyncHold[AsyncLeaseGroup]:
        """Holds `count` of the resources, as `Client.hold_any` does.

        The loss of any of them cancels the block, as in `hold`.
        """
        names = _values.names("resources", resources)
        fields = fields_of(agent_id, metadata, process_session_id, run_id)

        def begin() -> AbstractAsyncContextManager[AsyncLeaseGroup]:
            terms = Terms.checked(
                fields,
                ttl_seconds,
                margin_seconds,
                min_hold_seconds,
                once=once,
                once_per=once_per,
                max_attempts=max_attempts,
            )
            return self._held(_taking.any_of(names, count, terms, wait_seconds), cancel_on_loss)

        return AsyncHold(begin)

    def hold_all(
        self,
        resources: Iterable[str],
        *,
        ttl_seconds: int = 60,
        wait_seconds: float = 0,
        run_id: str | None = None,
        capacity: int | None = None,
        mode: _values.Mode | None = None,
        paths: _values.Paths | None = None,
        priority: int | None = None,
        supersede: int | None = None,
        min_hold_seconds: int | None = None,
        agent_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        process_session_id: str | None = None,
        margin_seconds: float | None = None,
        cancel_on_loss: bool = True,
    ) -> AsyncHold[AsyncLeaseGroup]:
        """Holds every one of the resources, as `Client.hold_all` does.

        The loss of any of them cancels the block, as in `hold`.
        """
        names = _values.names("resources", resources)
        fields = fields_of(
            agent_id,
            metadata,
            process_session_id,
            run_id,
            capacity,
            mode,
            paths,
            priority,
            supersede,
        )

        def begin() -> AbstractAsyncContextManager[AsyncLeaseGroup]:
            terms = Terms.checked(fields, ttl_seconds, margin_seconds, min_hold_seconds)
            return self._held(_taking.all_of(names, terms, wait_seconds), cancel_on_loss)

        return AsyncHold(begin)

    def campaign(
        self,
        resource: str,
        *,
        ttl_seconds: int = 60,
        capacity: int | None = None,
        mode: _values.Mode | None = None,
        paths: _values.Paths | None = None,
        priority: int | None = None,
        supersede: int | None = None,
        min_hold_seconds: int | None = None,
        agent_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        process_session_id: str | None = None,
        margin_seconds: float | None = None,
    ) -> AsyncGenerator[AsyncLease, None]:
        """Queues without limit, and yields a lease for each term, as `Client.campaign` does.

        A loss does not cancel the loop's body. Put the work in `async with lease.until_lost():`,
        which a loss does cancel, or watch `lease.lost`.
        """
        fields = fields_of(
            agent_id, metadata, process_session_id, None, capacity, mode, paths, priority, supersede
        )
        terms = Terms.checked(fields, ttl_seconds, margin_seconds, min_hold_seconds)
        taking = _taking.next_term(resource, terms)
        return self._campaigns.start(lambda: self._held_alone(taking, cancel_on_loss=False))

    async def observe(self, resource: str) -> AsyncGenerator[ResourceStatus, None]:
        """Yields the status now and after each change, through outages. It may skip steps."""
        status = None
        while True:
            status = await run_async(next_change(self._settings, resource, status), self._http)
            yield status

    @asynccontextmanager
    async def _held_alone(self, taking: Taking, cancel_on_loss: bool) -> AsyncIterator[AsyncLease]:
        async with self._held(taking, cancel_on_loss) as group:
            yield group.leases[0]

    def _held(
        self, taking: Taking, cancel_on_loss: bool
    ) -> AbstractAsyncContextManager[AsyncLeaseGroup]:
        cancels = _values.switch("cancel_on_loss", cancel_on_loss)
        owner = (os.getpid(), asyncio.get_running_loop())
        scheduler = self._schedulers.setdefault(owner, AsyncScheduler(self._settings, self._http))
        return held(taking, self._settings, self._http, scheduler, cancel_on_loss=cancels)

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
    freeze = _awaitable(_resource_calls.freeze)
    unfreeze = _awaitable(_resource_calls.unfreeze)
    cancel = _awaitable(_resource_calls.cancel)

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
