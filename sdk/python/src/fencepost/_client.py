"""The blocking client."""

import inspect
import os
import ssl
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from . import _lease_calls, _project_calls, _resource_calls, _taking, _values
from ._blocking_lease import Lease, LeaseGroup, held
from ._blocking_scheduler import Scheduler
from ._connections import Connections
from ._flow import Flow, describe_as_method, run_blocking
from ._hold import Hold
from ._observing import next_change
from ._settings import Settings
from ._taking import Taking
from ._terms import Terms, fields_of
from .errors import LeaseLost, Unsupported
from .models import ResourceStatus

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    call: Callable[Concatenate[Settings, P], Flow[T]],
) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(call(self._settings, *args, **kwargs), self._http)

    describe_as_method(method, call, "Client")
    return method


class Client:
    """Talks to one project. Safe to share between threads, and to use after a fork.

    `url` and `api_key` default to FENCEPOST_URL and FENCEPOST_API_KEY. The URL may list several
    nodes, separated by commas. A call is retried, with one `request_id`, for up to
    `timeout_seconds` beyond any wait that it asks for.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout_seconds: float = 15,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        self._settings = Settings.resolve(url, api_key, timeout_seconds)
        self._http = Connections(self._settings, ssl_context)
        self._schedulers: dict[int, Scheduler] = {}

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
        on_lost: Callable[[LeaseLost], object] | None = None,
    ) -> Hold[Lease]:
        """Holds a lease for the length of a `with` block, renewing it, and then releases it.

        Python cannot interrupt a thread, so the block must check for a loss: call
        `lease.wait_until_safe()` before each piece of work, or stop the work from `on_lost`, which
        runs in another thread. A loss is signalled `margin_seconds` (a fifth of the TTL by default)
        before the lease can expire, and the block then ends in `LeaseLost`.

        With `once`, a block that ends normally is recorded as completed, and later holds raise
        `Completed` instead of running the block. With `run_id`, this applies to that run only.
        `once_per` ("day", "15m", ...) is `once` with a `run_id` from the clock. With `once` or
        `once_per`, work that has been tried `max_attempts` times raises `Exhausted`.

        `wait_seconds=math.inf` queues without limit. A higher `priority` goes first. A hold with a
        `supersede` number raises `Superseded` if a higher number waits or has been granted. With
        `min_hold_seconds`, nobody is granted the lease until that long after this grant.

        It also decorates a function or a generator function.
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

        def begin() -> AbstractContextManager[Lease]:
            terms = Terms.checked(
                fields,
                ttl_seconds,
                margin_seconds,
                min_hold_seconds,
                once=once,
                once_per=once_per,
                max_attempts=max_attempts,
            )
            return self._held_alone(_taking.one(resource, terms, wait_seconds), on_lost)

        return Hold(begin)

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
        on_lost: Callable[[LeaseLost], object] | None = None,
    ) -> Hold[LeaseGroup]:
        """Like `hold`, for `count` of up to 1,000 resources. It picks the ones free longest.

        It has no place in a queue. With `wait_seconds` it asks again, up to 8 s apart.

        With `once`, each resource is a separate task. Completed and exhausted tasks are skipped, so
        the group may have fewer than `count` leases. When no task is left, it raises `Completed`.
        """
        names = _values.names("resources", resources)
        fields = fields_of(agent_id, metadata, process_session_id, run_id)

        def begin() -> AbstractContextManager[LeaseGroup]:
            terms = Terms.checked(
                fields,
                ttl_seconds,
                margin_seconds,
                min_hold_seconds,
                once=once,
                once_per=once_per,
                max_attempts=max_attempts,
            )
            return self._held(_taking.any_of(names, count, terms, wait_seconds), on_lost)

        return Hold(begin)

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
        on_lost: Callable[[LeaseLost], object] | None = None,
    ) -> Hold[LeaseGroup]:
        """Like `hold`, for all of up to 32 resources.

        With `wait_seconds` it queues for them one by one in name order, so two such holds cannot
        deadlock. If it fails part of the way, it releases what it has.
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

        def begin() -> AbstractContextManager[LeaseGroup]:
            terms = Terms.checked(fields, ttl_seconds, margin_seconds, min_hold_seconds)
            return self._held(_taking.all_of(names, terms, wait_seconds), on_lost)

        return Hold(begin)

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
        on_lost: Callable[[LeaseLost], object] | None = None,
    ) -> Generator[Lease, None, None]:
        """Queues without limit, and yields a lease for each term that it wins.

        The next turn of the loop releases the lease and queues again. Leaving the loop ends the
        campaign. The body must watch for a loss, as in `hold`. If the body can raise `LeaseLost`,
        put it in `with lease.until_lost():`.
        """
        fields = fields_of(
            agent_id, metadata, process_session_id, None, capacity, mode, paths, priority, supersede
        )
        terms = Terms.checked(fields, ttl_seconds, margin_seconds, min_hold_seconds)
        taking = _taking.next_term(resource, terms)
        while True:
            with suppress(LeaseLost), self._held_alone(taking, on_lost) as lease:
                yield lease

    def observe(self, resource: str) -> Generator[ResourceStatus, None, None]:
        """Yields the status now and after each change, through outages. It may skip steps."""
        status = None
        while True:
            status = run_blocking(next_change(self._settings, resource, status), self._http)
            yield status

    @contextmanager
    def _held_alone(
        self, taking: Taking, on_lost: Callable[[LeaseLost], object] | None
    ) -> Iterator[Lease]:
        with self._held(taking, on_lost) as group:
            yield group.leases[0]

    def _held(
        self, taking: Taking, on_lost: Callable[[LeaseLost], object] | None
    ) -> AbstractContextManager[LeaseGroup]:
        if inspect.iscoroutinefunction(on_lost):
            raise Unsupported("on_lost runs in a thread, so it cannot be an async function.")
        # No lock, since another thread could hold it during a fork. `setdefault` is atomic.
        scheduler = self._schedulers.setdefault(os.getpid(), Scheduler(self._settings, self._http))
        return held(taking, self._settings, self._http, scheduler, on_lost)

    acquire = _blocking(_lease_calls.acquire)
    acquire_batch = _blocking(_lease_calls.acquire_batch)
    renew = _blocking(_lease_calls.renew)
    release = _blocking(_lease_calls.release)
    renew_many = _blocking(_lease_calls.renew_many)
    release_many = _blocking(_lease_calls.release_many)
    checkpoint = _blocking(_lease_calls.checkpoint)
    drop_checkpoint = _blocking(_lease_calls.drop_checkpoint)
    revoke = _blocking(_lease_calls.revoke)
    get_lease = _blocking(_lease_calls.get_lease)
    list_leases = _blocking(_lease_calls.list_leases)
    incidents = _blocking(_lease_calls.incidents)

    status = _blocking(_resource_calls.status)
    progress = _blocking(_resource_calls.progress)
    wait = _blocking(_resource_calls.wait)
    verify = _blocking(_resource_calls.verify)
    conflicts = _blocking(_resource_calls.conflicts)
    history = _blocking(_resource_calls.history)
    list_resources = _blocking(_resource_calls.list_resources)
    get_policy = _blocking(_resource_calls.get_policy)
    set_policy = _blocking(_resource_calls.set_policy)
    update_policy = _blocking(_resource_calls.update_policy)
    delete_policy = _blocking(_resource_calls.delete_policy)
    clear_checkpoint = _blocking(_resource_calls.clear_checkpoint)
    freeze = _blocking(_resource_calls.freeze)
    unfreeze = _blocking(_resource_calls.unfreeze)
    cancel = _blocking(_resource_calls.cancel)

    usage = _blocking(_project_calls.usage)
    usage_breakdown = _blocking(_project_calls.usage_breakdown)
    audit = _blocking(_project_calls.audit)
    list_keys = _blocking(_project_calls.list_keys)
    create_key = _blocking(_project_calls.create_key)
    rotate_key = _blocking(_project_calls.rotate_key)
    revoke_key = _blocking(_project_calls.revoke_key)
    sign_up = _blocking(_project_calls.sign_up)
    confirm_sign_up = _blocking(_project_calls.confirm_sign_up)

    def close(self) -> None:
        """Ends the calls that other threads have open, which raise `RuntimeError`."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
