"""One logical call: sent again, unchanged, until it is answered or its time is up."""

import functools
import random
import uuid
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import httpx

from . import _clock, _values
from ._addresses import Address
from ._connections import NODE_TO_PROBE
from ._flow import Flow, Sleep
from ._paths import lease_path
from ._replies import no_reply, read_reply
from ._settings import Settings
from .errors import (
    FencepostError,
    OutcomeUnknown,
    RateLimited,
    UnexpectedReply,
    Unreachable,
)

T = TypeVar("T")

# The timeout of one attempt. The server answers within 5 s, with a 503 if it must.
ATTEMPT_SECONDS = 6.0
# The connect timeout with several addresses. It is short, so that a dead host leaves time for the
# next.
CONNECT_SECONDS = 2.0
# Errors that are retried. They include an unexpected reply, since a gateway may lose its route for
# a while.
TRANSIENT_ERRORS = (OutcomeUnknown, RateLimited, UnexpectedReply, Unreachable)
# The pause between tries of an endless wait while the quota is spent. The plan may be upgraded at
# any time.
QUOTA_PAUSE_SECONDS = 10


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    reply: type[T]
    fields: dict[str, Any]
    """None stands for an absent field, except in a checkpoint's `data` and in a PATCH."""
    query: dict[str, str] = field(default_factory=dict)
    echoes: dict[str, Any] = field(default_factory=dict)
    """The subject of the call. The reply's fields of the same names must match."""
    waits_seconds: float = 0
    repeatable: bool = True
    needs_key: bool = True

    @functools.cached_property
    def encoded(self) -> tuple[dict[str, Any], bytes | None]:
        """The query and the body. Cached, so that every attempt sends the same bytes."""
        body = {
            name: value
            for name, value in self.fields.items()
            if value is not None or name == "data" or self.method == "PATCH"
        }
        if self.method not in ("GET", "DELETE"):
            return self.query, _values.json_object(body)
        # Some gateways drop the body of a DELETE, so its fields go in the query too.
        return self.query | {name: _values.name(name, value) for name, value in body.items()}, None


def lease_call(
    method: str, lease_id: str, reply: type[T], fields: dict[str, Any], *action: str
) -> Call[T]:
    echoes = {"lease_id": _values.name("lease_id", lease_id)}
    return Call(method, lease_path(lease_id, *action), reply, fields, echoes=echoes)


def with_request_id(fields: dict[str, Any], request_id: str | None = None) -> dict[str, Any]:
    return fields | {"request_id": str(uuid.uuid4()) if request_id is None else request_id}


class Retries:
    """Paces the attempts of one call, and remembers whether one of them may have had an effect."""

    def __init__(self, settings: Settings | None = None) -> None:
        """With `settings`, untried addresses are tried at once. Without, every failure pauses."""
        self._untried = len(settings.addresses.all) if settings else 1
        self._failures = 0
        self._unknown: OutcomeUnknown | None = None

    def pause_after(self, error: FencepostError) -> float:
        if _node_failed(error):
            self._untried -= 1
            if self._untried > 0 and _no_node_replied(error):
                return 0
        self._failures += 1
        # Capped well below the 10 s for which the server keeps a waiter's place.
        backoff = min(0.1 * 2.0 ** min(self._failures, 10), 2.0) * random.uniform(0.5, 1)
        return max(backoff, error.retry_after_seconds or 0)

    def pause_or_raise(self, error: FencepostError, give_up_at: float) -> Flow[None]:
        if isinstance(error, OutcomeUnknown):
            self._unknown = error
        pause = self.pause_after(error)
        if _clock.now() + pause >= give_up_at:
            raise self._unknown or error
        yield Sleep(pause)


def perform(
    settings: Settings,
    call: Call[T],
    seconds: float | None = None,
    attempt_seconds: float = ATTEMPT_SECONDS,
) -> Flow[T]:
    give_up_at = _clock.now() + (seconds or settings.timeout_seconds) + call.waits_seconds
    retries = Retries(settings)
    while True:
        timeout = min(attempt_seconds + call.waits_seconds, give_up_at - _clock.now())
        try:
            return (yield from attempt(settings, call, timeout))
        except TRANSIENT_ERRORS as error:
            if isinstance(error, OutcomeUnknown | UnexpectedReply) and not call.repeatable:
                raise
            yield from retries.pause_or_raise(error, give_up_at)


def attempt(settings: Settings, call: Call[T], timeout: float) -> Flow[T]:
    """Asks the client's current address, and moves the client on if that node fails."""
    address, moves = settings.addresses.current()
    try:
        return (yield from _ask(settings, address, call, max(timeout, 0.05)))
    except FencepostError as error:
        # A timeout within the requested wait is not the node's fault, so stay on that node.
        cut_short = isinstance(error.__cause__, httpx.ReadTimeout) and timeout <= call.waits_seconds
        if _node_failed(error) and not cut_short:
            settings.addresses.move_on(moves)
            if len(settings.addresses.all) > 1 and address.url not in str(error):
                error.args = (f"{address.url}: {error}",)
        raise


def _node_failed(error: FencepostError) -> bool:
    return _no_node_replied(error) or (error._http_status or 0) >= 500


def _no_node_replied(error: FencepostError) -> bool:
    is_silence = error._http_status is None and isinstance(error, OutcomeUnknown | Unreachable)
    return is_silence or isinstance(error, UnexpectedReply)


def _ask(settings: Settings, address: Address, call: Call[T], timeout: float) -> Flow[T]:
    request = _build(settings, address, call, timeout)
    request_id = call.fields.get("request_id")
    sent_at = _clock.now()
    answer = yield request
    if not isinstance(answer, httpx.Response):
        raise no_reply(address, answer, request_id) from answer
    try:
        return read_reply(address, answer, call.reply, call.echoes, request_id, sent_at)
    except FencepostError as error:
        error._http_status = answer.status_code
        raise


def _build(settings: Settings, address: Address, call: Call[T], timeout: float) -> httpx.Request:
    query, body = call.encoded
    headers = {"Content-Type": "application/json", "User-Agent": "fencepost-python"}
    has_others = len(settings.addresses.all) > 1
    connect = CONNECT_SECONDS if has_others else ATTEMPT_SECONDS
    limits = httpx.Timeout(timeout, connect=min(timeout, connect))
    return httpx.Request(
        call.method,
        f"{address.url}/v1/{call.path}",
        params=query or None,
        content=body,
        headers=headers | (settings.authorization() if call.needs_key else {}),
        extensions={
            "timeout": limits.as_dict(),
            NODE_TO_PROBE: address.url if has_others and call.waits_seconds else None,
        },
    )
