"""Protocol logic is written once, as generators that ask for I/O. Two drivers perform it."""

import asyncio
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import httpx

T = TypeVar("T")


@dataclass(frozen=True)
class Sleep:
    seconds: float


Answer: TypeAlias = httpx.Response | httpx.RequestError | None
Flow: TypeAlias = Generator[httpx.Request | Sleep, Answer, T]


def run_blocking(
    flow: Flow[T], http: httpx.Client, sleep: Callable[[float], object] = time.sleep
) -> T:
    answer: Answer = None
    while True:
        try:
            step = flow.send(answer)
        except StopIteration as end:
            result: T = end.value
            return result
        if isinstance(step, Sleep):
            sleep(max(step.seconds, 0))
            answer = None
            continue
        try:
            answer = http.send(step)
        except httpx.RequestError as error:
            answer = error


async def run_async(flow: Flow[T], http: httpx.AsyncClient) -> T:
    answer: Answer = None
    while True:
        try:
            step = flow.send(answer)
        except StopIteration as end:
            result: T = end.value
            return result
        if isinstance(step, Sleep):
            await asyncio.sleep(step.seconds)
            answer = None
            continue
        try:
            answer = await http.send(step)
        except httpx.RequestError as error:
            answer = error
