"""Protocol logic is written once, as generators that ask for I/O. Two drivers perform it."""

import os
from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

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
        _stay_in(caller)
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
        _stay_in(caller)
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


def _stay_in(caller: int) -> None:
    # Greenlets and tasks survive a fork. A call that went on in both processes would, with its one
    # request_id, give both the same lease.
    if os.getpid() != caller:
        raise Unsupported("This call began before a fork, so it goes on in the parent alone.")
