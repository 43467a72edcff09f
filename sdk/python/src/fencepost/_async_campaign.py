"""Campaigns under asyncio, where `break` does not close an async generator at once."""

import asyncio
import weakref
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, suppress

from ._async_lease import AsyncLease
from .errors import LeaseLost


class Campaigns:
    def __init__(self) -> None:
        self._abandoned: weakref.WeakSet[asyncio.Event] = weakref.WeakSet()

    def start(
        self, next_term: Callable[[], AbstractAsyncContextManager[AsyncLease]]
    ) -> AsyncGenerator[AsyncLease, None]:
        term_ended = asyncio.Event()
        term_ended.set()

        async def terms() -> AsyncGenerator[AsyncLease, None]:
            while True:
                term_ended.clear()
                try:
                    with suppress(LeaseLost):
                        async with next_term() as lease:
                            yield lease
                finally:
                    term_ended.set()

        campaign = terms()
        weakref.finalize(campaign, self._abandoned.add, term_ended)
        return campaign

    async def await_releases(self, seconds: float) -> None:
        """Waits for campaigns that were dropped to release their leases.

        Asyncio closes a dropped generator in a later task, and the client must still be open then.
        """
        with suppress(TimeoutError):
            for term_ended in list(self._abandoned):
                await asyncio.wait_for(term_ended.wait(), seconds)
