"""Detects a node that hangs during a long wait, when a healthy node is silent too."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx

_INTERVAL_SECONDS = 3
_TIMEOUT_SECONDS = 3


class Prober:
    """Serves one process. While calls wait on a node, a thread checks the node's `/healthz`."""

    def __init__(
        self, new_client: Callable[[], httpx.Client], hang_up: Callable[[httpx.URL], None]
    ) -> None:
        self._new_client, self._hang_up = new_client, hang_up
        self._lock = threading.RLock()
        # How many calls wait on each node. A URL stays in here for as long as its thread runs.
        self._waiting: Counter[str] = Counter()

    @contextmanager
    def watching(self, url: str) -> Iterator[None]:
        with self._lock:
            is_first = url not in self._waiting
            self._waiting[url] += 1
        try:
            if is_first:
                with suppress(RuntimeError):  # The process is at its limit of threads.
                    name = "fencepost-probe"
                    threading.Thread(target=self._run, args=[url], name=name, daemon=True).start()
            yield
        finally:
            with self._lock:
                self._waiting[url] -= 1

    def _run(self, url: str) -> None:
        with self._new_client() as client:
            while self._is_needed_after_pause(url):
                if not _answers(client, url):
                    self._hang_up(httpx.URL(url))

    def _is_needed_after_pause(self, url: str) -> bool:
        time.sleep(_INTERVAL_SECONDS)
        with self._lock:
            if not self._waiting[url]:
                del self._waiting[url]
            return url in self._waiting


def _answers(client: httpx.Client, url: str) -> bool:
    try:
        # A 4xx counts as healthy, since a gateway may not pass this route.
        return not client.get(f"{url}/healthz", timeout=_TIMEOUT_SECONDS).is_server_error
    except httpx.RequestError:
        return False
