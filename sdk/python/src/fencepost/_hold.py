"""What `hold` returns: a context manager that is also a decorator.

Calling an `async def` or a generator function runs none of its body. A decorator that held the
lease only around the call would let the body run unheld, after recording it as completed.
"""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
)
from types import TracebackType
from typing import Any, TypeVar, cast

from .errors import Unsupported

Function = TypeVar("Function", bound=Callable[..., Any])
Leases = TypeVar("Leases")


class Hold(AbstractContextManager[Leases]):
    def __init__(self, begin: Callable[[], AbstractContextManager[Leases]]) -> None:
        self._begin = begin
        self._context = _on_entry(begin)

    def __enter__(self) -> Leases:
        return self._context.__enter__()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool | None:
        return self._context.__exit__(kind, error, traceback)

    def __call__(self, function: Function) -> Function:
        """Holds the lease during each call, or for a generator from its first item to its end."""
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise Unsupported(
                f"Client.hold cannot decorate {_name(function)}, which is asynchronous:"
                " use AsyncClient.hold."
            )

        def call(*args: Any, **kwargs: Any) -> Any:
            with self._begin():
                return _finished(function, function(*args, **kwargs))

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            with self._begin():
                return (yield from function(*args, **kwargs))

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(Function, functools.wraps(function)(wrapper))


class AsyncHold(AbstractAsyncContextManager[Leases]):
    def __init__(self, begin: Callable[[], AbstractAsyncContextManager[Leases]]) -> None:
        self._begin = begin
        self._context = _on_async_entry(begin)

    async def __aenter__(self) -> Leases:
        return await self._context.__aenter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool | None:
        return await self._context.__aexit__(kind, error, traceback)

    def __call__(self, function: Function) -> Function:
        """Holds the lease during each call of an `async def`."""
        # Between two items, a loss would cancel whatever else the consumer was awaiting.
        if _generates(function):
            raise Unsupported(
                f"AsyncClient.hold cannot decorate {_name(function)}, which is a generator:"
                " put `async with client.hold(...)` around the loop that consumes it."
            )

        async def call(*args: Any, **kwargs: Any) -> Any:
            async with self._begin():
                value = function(*args, **kwargs)
                return _finished(function, await value if inspect.isawaitable(value) else value)

        return cast(Function, functools.wraps(function)(call))


@contextmanager
def _on_entry(begin: Callable[[], AbstractContextManager[Leases]]) -> Iterator[Leases]:
    """Delays `begin`, which reads the clock for `once_per`, until the block is entered."""
    with begin() as leases:
        yield leases


@asynccontextmanager
async def _on_async_entry(
    begin: Callable[[], AbstractAsyncContextManager[Leases]],
) -> AsyncIterator[Leases]:
    async with begin() as leases:
        yield leases


def _finished(function: Callable[..., Any], value: Any) -> Any:
    """Returns `value`, unless it is a coroutine or generator whose body has not run yet.

    That happens when another decorator hides what kind of function it wraps.
    """
    lazy = (Generator, AbstractContextManager, AbstractAsyncContextManager)
    if inspect.iscoroutine(value):
        value.close()
    elif not inspect.isasyncgen(value) and not (
        isinstance(value, lazy) and _generates(inspect.unwrap(function))
    ):
        return value
    raise Unsupported(
        f"{_name(function)} returned a {type(value).__name__} that would run after the lease is"
        " released: use `hold` in a `with` or `async with` block, inside the function."
    )


def _generates(function: Callable[..., Any]) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "__qualname__", type(function).__name__)
