import asyncio
from collections.abc import Callable

PATIENCE_SECONDS = 60


class Failure(Exception):
    """A scenario did not go as written."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Failure(problem)


async def until(condition: Callable[[], object]) -> None:
    """Polls until the condition holds. It has no timeout, so the caller must set one."""
    while not condition():
        await asyncio.sleep(0.02)


def matches(expected: object, actual: object) -> bool:
    """Equality, except that an object may have more fields than are expected."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(matches(value, actual.get(name)) for name, value in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(matches, expected, actual))
    return expected == actual
