"""Holding a lease from threads: one renews, and another, which does no I/O, watches the clock."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from ._clock import TICK_SECONDS
from ._flow import run_blocking
from ._holding import Holding, log
from ._lease import UNCERTAIN_POLL_SECONDS, BaseLease
from .errors import LeaseLost


class Lease(BaseLease):
    """A lease held by `Client.hold`. Safe to share between threads."""

    def __init__(self, holding: Holding, http: httpx.Client) -> None:
        super().__init__(holding)
        self._http = http
        self._saving = threading.Lock()
        self.lost = threading.Event()
        """Set on loss. `lease.lost.wait(seconds)` is a sleep that ends early."""

    def wait_until_safe(self) -> None:
        """Call before each piece of work. Blocks while uncertain; raises `LeaseLost` if lost."""
        while self.state == "uncertain":
            time.sleep(UNCERTAIN_POLL_SECONDS)
        self._tenure.raise_if_over()

    def save_checkpoint(self, data: Any) -> None:
        """Saves JSON for a successor to resume from. Raises `LeaseLost` if the lease has ended."""
        with self._saving:
            run_blocking(self._holding.save(data), self._http)


@contextmanager
def held(
    holding: Holding, http: httpx.Client, on_lost: Callable[[LeaseLost], object] | None
) -> Iterator[Lease]:
    lease, tenure = Lease(holding, http), holding.tenure
    changed = threading.Event()

    def renew() -> None:
        try:
            run_blocking(holding.keep(), http, changed.wait)
        except Exception as error:  # Such as a client that was closed under the lease.
            tenure.lose("deadline", f"its renewals stopped ({error})")
        changed.set()

    def watch() -> None:
        while tenure.running:
            changed.wait(min(tenure.seconds_to_loss(), TICK_SECONDS))
        try:
            tenure.raise_if_lost()
        except LeaseLost as loss:
            lease.lost.set()
            try:
                if on_lost:
                    on_lost(loss)
            except Exception:
                log.exception("on_lost failed for %r", lease.resource)

    renewer = threading.Thread(target=renew, name="fencepost-renew", daemon=True)
    watcher = threading.Thread(target=watch, name="fencepost-watch", daemon=True)
    succeeded = False
    try:
        renewer.start()
        watcher.start()
        yield lease
        succeeded = True
    finally:
        tenure.end()
        changed.set()
        # `on_lost` may be what stops the work, so it finishes before the release. A renewal that
        # is stuck in the network is not waited for: it cannot revive a released lease.
        if watcher.is_alive():
            watcher.join(tenure.seconds_left() + TICK_SECONDS)
        if renewer.is_alive():
            renewer.join(TICK_SECONDS)
        run_blocking(holding.give_back(succeeded=succeeded, result=lease.result), http)
    tenure.raise_if_lost()
