"""One logical call: sent again, unchanged, until it is answered or its time is up."""

import json
import random
import uuid
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import httpx

from . import _clock
from ._decode import decode
from ._flow import Flow, Sleep
from ._refusals import refusal
from ._settings import Settings
from .errors import (
    FencepostError,
    LeaseLost,
    OutcomeUnknown,
    RateLimited,
    UnexpectedReply,
    Unreachable,
)
from .models import Renewal

T = TypeVar("T")

# The server answers within 5 s, with a 503 if it must.
ATTEMPT_SECONDS = 6.0
PASSING_FAULTS = (OutcomeUnknown, RateLimited, Unreachable)


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    reply: type[T]
    fields: dict[str, Any]
    """The body, or the query of a GET. None stands for an absent field."""
    waits_seconds: float = 0
    repeatable: bool = True
    needs_key: bool = True


@dataclass(frozen=True)
class Answered(Generic[T]):
    reply: T
    sent_at: float
    """When the attempt that was answered was sent, on `_clock`."""


def identified(fields: dict[str, Any], request_id: str | None = None) -> dict[str, Any]:
    return fields | {"request_id": str(uuid.uuid4()) if request_id is None else request_id}


class Retries:
    """Paces the attempts of one call, and remembers whether one of them may have had an effect."""

    def __init__(self) -> None:
        self._failures = 0
        self._unknown: OutcomeUnknown | None = None

    def pause_after(self, error: FencepostError) -> float:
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
    retries = Retries()
    while True:
        timeout = min(attempt_seconds + call.waits_seconds, give_up_at - _clock.now())
        try:
            return (yield from attempt(settings, call, timeout)).reply
        except PASSING_FAULTS as error:
            if isinstance(error, OutcomeUnknown) and not call.repeatable:
                raise
            yield from retries.pause_or_raise(error, give_up_at)


def attempt(settings: Settings, call: Call[T], timeout: float) -> Flow[Answered[T]]:
    request = _build(settings, call, max(timeout, 0.05))
    request_id = call.fields.get("request_id")
    sent_at = _clock.now()
    answer = yield request
    if not isinstance(answer, httpx.Response):
        cause = str(answer) or type(answer).__name__
        advice = f"({cause}): check FENCEPOST_URL and that the server is running."
        if isinstance(answer, httpx.ConnectError | httpx.ConnectTimeout):
            raise Unreachable(f"Cannot reach {settings.url} {advice}") from answer
        message = f"No answer from {settings.url} {advice}"
        raise OutcomeUnknown(message, request_id=request_id) from answer
    try:
        body = answer.json()
    except ValueError:
        body = None
    try:
        if not answer.is_success:
            raise refusal(answer, body, request_id)
        if call.reply is Renewal and isinstance(body, dict) and body.get("status") == "EXPIRED":
            reason = body.get("reason", "expired")
            raise LeaseLost(f"The lease has ended ({reason}): stop the work.", reason=reason)
        return Answered(decode(call.reply, body), sent_at)
    except (TypeError, ValueError) as misfit:
        raise UnexpectedReply(
            f"{settings.url} answered HTTP {answer.status_code}, but not as Fencepost does:"
            " check FENCEPOST_URL."
        ) from misfit


def _build(settings: Settings, call: Call[T], timeout: float) -> httpx.Request:
    present = {name: value for name, value in call.fields.items() if value is not None}
    in_query = call.method == "GET"
    headers = {"Content-Type": "application/json", "User-Agent": "fencepost-python"}
    limits = httpx.Timeout(timeout, connect=min(timeout, ATTEMPT_SECONDS))
    return httpx.Request(
        call.method,
        f"{settings.url}/v1/{call.path}",
        params=present if in_query else None,
        content=None if in_query else _compact_json(present),
        headers=headers | (settings.authorization() if call.needs_key else {}),
        extensions={"timeout": limits.as_dict()},
    )


def _compact_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()
