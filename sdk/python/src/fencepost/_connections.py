"""A client's connections. Each process, and each event loop, has a pool of its own.

Two processes that shared a socket would read each other's replies. A pool inherited through a fork
is never used or closed, since closing can shut the socket down for the parent too.
"""

import asyncio
import os
import socket
import ssl
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any, Generic, TypeVar

import httpx

from ._probing import Prober
from ._settings import Settings
from .errors import ConfigurationError

Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)

# No cap on connections, or calls waiting in a queue could keep a renewal from being sent.
# Idle ones are dropped well before the server closes them, at 10 s.
POOL_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=5)

# The httpx extension that names the node to probe during a wait. It is set only if the client has
# other nodes to move to.
NODE_TO_PROBE = "fencepost_node"

# A sleep is cut into steps, so that it notices `close`. Waking it with an event would need a lock,
# which a fork could leave held.
_STEP_SECONDS = 0.25

_BAD_PROXY = (
    "httpx cannot use the proxy variables: check that each proxy looks like http://host:port, and"
    " that no_proxy has no IPv6 network or brackets."
)
# For an empty label in a host name, or a port above 65535, which httpx passes to the socket.
_BAD_HOST = "A host or port is malformed: check FENCEPOST_URL and any proxy variables."

# Pools inherited through a fork. The garbage collector would otherwise close their sockets.
_inherited: list[object] = []


class _Pools(ABC, Generic[Http]):
    _kind: type[Http]

    def __init__(self, settings: Settings, ssl_context: ssl.SSLContext | None) -> None:
        addresses = settings.addresses.all
        self.ssl_context = ssl_context or httpx.create_ssl_context()
        self._options: dict[str, Any] = {
            "limits": POOL_LIMITS,
            "verify": self.ssl_context,
            # httpx refuses a bad proxy variable even if no call would use it.
            "trust_env": not all(address.is_loopback for address in addresses),
            # A mount of None bypasses the proxy.
            "mounts": {address.origin: None for address in addresses if address.is_loopback},
        }
        self._pools: dict[tuple[int, asyncio.AbstractEventLoop | None], Http] = {}
        self._probers: dict[int, Prober] = {}
        self._closed = False
        # The first pool loads modules, which is too slow to leave to the first call.
        self._new_pool()

    def _new_pool(self) -> Http:
        try:
            return self._kind(**self._options)
        except ImportError:
            problem = "A proxy variable names a SOCKS proxy: install httpx[socks], or unset it."
        except (httpx.InvalidURL, ValueError):
            problem = _BAD_PROXY
        # Raised outside `except`, so that it is not chained to httpx's error, which can quote a
        # password.
        raise ConfigurationError(problem)

    @abstractmethod
    def _hang_up(self, node: httpx.URL | None) -> None:
        """Ends this process's calls to a node, or to every node. Any thread may call it."""

    def _probing(self, request: httpx.Request) -> AbstractContextManager[None]:
        if not (url := request.extensions.get(NODE_TO_PROBE)):
            return nullcontext()
        prober = Prober(partial(httpx.Client, **self._options), self._hang_up)
        return self._probers.setdefault(os.getpid(), prober).watching(url)

    def _steps(self, seconds: float) -> Iterator[float]:
        ends_at = time.monotonic() + seconds
        while (left := ends_at - time.monotonic()) > 0:
            self._raise_if_closed()
            yield min(left, _STEP_SECONDS)

    def _raise_if_closed(self) -> None:
        if self._closed:
            raise RuntimeError("Cannot send a request, as the client has been closed.")

    def _pool(self, loop: asyncio.AbstractEventLoop | None) -> Http:
        self._raise_if_closed()
        owner = (os.getpid(), loop)
        if pool := self._pools.get(owner):
            return pool
        self._forget_unusable()
        # No lock, since another thread could hold it during a fork. `setdefault` is atomic.
        return self._pools.setdefault(owner, self._new_pool())

    def _close(self, loop: asyncio.AbstractEventLoop | None) -> Http | None:
        self._closed = True
        self._hang_up(None)
        self._forget_unusable()
        return self._pools.pop((os.getpid(), loop), None)

    def _forget_unusable(self) -> None:
        for pid, loop in list(self._pools):
            if pid != os.getpid():
                _inherited.append(self._pools.pop((pid, loop), None))
            elif loop and loop.is_closed():
                self._pools.pop((pid, loop), None)


class Connections(_Pools[httpx.Client]):
    _kind = httpx.Client

    def __init__(self, settings: Settings, ssl_context: ssl.SSLContext | None) -> None:
        super().__init__(settings, ssl_context)
        # Maps each socket to the process that opened it, and to its node.
        self._sockets: weakref.WeakKeyDictionary[socket.socket, tuple[int, bytes]] = (
            weakref.WeakKeyDictionary()
        )

    def send(self, request: httpx.Request) -> httpx.Response:
        request.extensions["trace"] = partial(self._note_socket, request.url.netloc)
        try:
            with suppress(UnicodeError), self._probing(request):
                return self._pool(None).send(request)
        except httpx.RequestError:
            self._raise_if_closed()
            raise
        raise ConfigurationError(_BAD_HOST)

    def sleep(self, seconds: float) -> None:
        for step in self._steps(seconds):
            time.sleep(step)

    def _note_socket(self, node: bytes, event: str, details: dict[str, Any]) -> None:
        if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
            self._sockets[details["return_value"].get_extra_info("socket")] = (os.getpid(), node)
            if self._closed:
                self._hang_up(None)

    def _hang_up(self, node: httpx.URL | None) -> None:
        # Use shutdown, since closing a socket neither wakes its reader nor tells the server.
        for reference in self._sockets.keyrefs():
            if connection := reference():
                pid, netloc = self._sockets[connection]
                if pid == os.getpid() and (node is None or node.netloc == netloc):
                    # Bypass `SSLSocket.shutdown`, after which the reader would get encrypted bytes.
                    with suppress(OSError):
                        socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def close(self) -> None:
        if pool := self._close(None):
            pool.close()


class AsyncConnections(_Pools[httpx.AsyncClient]):
    _kind = httpx.AsyncClient

    def __init__(self, settings: Settings, ssl_context: ssl.SSLContext | None) -> None:
        super().__init__(settings, ssl_context)
        # Each call runs in a timeout with no deadline, through which `_hang_up` can cancel it.
        self._calls: dict[asyncio.Timeout, tuple[int, bytes, asyncio.AbstractEventLoop]] = {}

    async def send(self, request: httpx.Request) -> httpx.Response:
        loop, scope = asyncio.get_running_loop(), asyncio.timeout(None)
        self._calls[scope] = (os.getpid(), request.url.netloc, loop)
        try:
            async with scope:
                with self._probing(request):
                    return await self._pool(loop).send(request)
        except TimeoutError:
            self._raise_if_closed()
            raise httpx.ReadError("it hangs") from None
        except httpx.RequestError:
            self._raise_if_closed()
            raise
        except ExceptionGroup as errors:
            if not errors.subgroup(OverflowError):
                raise
        finally:
            del self._calls[scope]
        raise ConfigurationError(_BAD_HOST)

    async def sleep(self, seconds: float) -> None:
        for step in self._steps(seconds):
            await asyncio.sleep(step)

    def _hang_up(self, node: httpx.URL | None) -> None:
        for scope, (pid, netloc, loop) in self._calls.copy().items():
            if pid == os.getpid() and (node is None or node.netloc == netloc):
                with suppress(RuntimeError):  # Its loop has been closed.
                    loop.call_soon_threadsafe(self._cancel, scope)

    def _cancel(self, scope: asyncio.Timeout) -> None:
        if scope in self._calls and scope.when() is None:
            scope.reschedule(0)

    async def aclose(self) -> None:
        loop = None
        with suppress(RuntimeError):  # The child of a fork has no running loop, and so no pool.
            loop = asyncio.get_running_loop()
        if pool := self._close(loop):
            await pool.aclose()
