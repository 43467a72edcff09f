"""Lets the blocking client and the asyncio client share their logic.

A *flow* is a generator that yields each request or sleep that it needs, and is sent the answer.
`run_blocking` and `run_async` perform those steps.
"""

import inspect
import os
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, get_args

import httpx

from ._connections import AsyncConnections, Connections
from .errors import Unsupported

T = TypeVar("T")


@dataclass(frozen=True)
class Sleep:
    seconds: float


Answer: TypeAlias = httpx.Response | httpx.RequestError | None
Flow: TypeAlias = Generator[httpx.Request | Sleep, Answer, T]


def run_blocking(flow: Flow[T], http: Connections) -> T:
    answer: Answer = None
    caller = os.getpid()
    while True:
        _raise_if_forked(caller)
        try:
            step = flow.send(answer)
        except StopIteration as end:
            result: T = end.value
            return result
        if isinstance(step, Sleep):
            http.sleep(step.seconds)
            answer = None
            continue
        try:
            answer = http.send(step)
        except httpx.RequestError as error:
            answer = error


async def run_async(flow: Flow[T], http: AsyncConnections) -> T:
    answer: Answer = None
    caller = os.getpid()
    while True:
        _raise_if_forked(caller)
        try:
            step = flow.send(answer)
        except StopIteration as end:
            result: T = end.value
            return result
        if isinstance(step, Sleep):
            await http.sleep(step.seconds)
            answer = None
            continue
        try:
            answer = await http.send(step)
        except httpx.RequestError as error:
            answer = error


def describe_as_method(method: Callable[..., Any], call: Callable[..., Any], client: str) -> None:
    """Makes a flow look like a method of a client, to `help`, `inspect` and `mock`."""
    signature = inspect.signature(call)
    settings, *parameters = signature.parameters.values()
    this = settings.replace(name="self", annotation=inspect.Parameter.empty)
    returns = get_args(signature.return_annotation)[-1]
    attributes = {
        "__name__": call.__name__,
        "__qualname__": f"{client}.{call.__name__}",
        "__doc__": call.__doc__,
        "__annotations__": {each.name: each.annotation for each in parameters}
        | {"return": returns},
        "__signature__": inspect.Signature([this, *parameters], return_annotation=returns),
    }
    for name, value in attributes.items():
        setattr(method, name, value)


def _raise_if_forked(caller: int) -> None:
    # Greenlets and tasks survive a fork. If a call went on in both processes, they would send the
    # same request_id, and both get the same lease.
    if os.getpid() != caller:
        raise Unsupported("This call began before a fork, so it goes on in the parent alone.")
