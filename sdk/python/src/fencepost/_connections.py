"""A client's connections. Each process, and each event loop, has a pool of its own.

Two processes that shared a socket would read each other's replies. A pool inherited through a fork
is never used or closed, since closing can shut the socket down for the parent too.
"""

import asyncio
import os
import ssl
from contextlib import suppress
from typing import Any, Generic, TypeVar

import httpx

from ._settings import Settings
from .errors import ConfigurationError

Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)

# No cap on connections, or calls waiting in a queue could keep a renewal from being sent.
# Idle ones are dropped well before the server closes them, at 10 s.
POOL_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=5)

_BAD_PROXY = (
    "httpx cannot use the proxy variables: check that each proxy looks like http://host:port, and"
    " that no_proxy has no IPv6 network or brackets."
)
# httpx passes an empty part of a name, or a port above 65535, on to the socket, which raises.
_BAD_HOST = "A host or port is malformed: check FENCEPOST_URL and any proxy variables."

# Kept from the garbage collector, which would close their sockets.
_inherited: list[object] = []


class _Pools(Generic[Http]):
    _kind: type[Http]

    def __init__(self, settings: Settings, ssl_context: ssl.SSLContext | None) -> None:
        addresses = settings.addresses.all
        self._options: dict[str, Any] = {
            "limits": POOL_LIMITS,
            "verify": ssl_context or httpx.create_ssl_context(),
            # httpx refuses a bad proxy variable even if no call would use it.
            "trust_env": not all(address.is_loopback for address in addresses),
            # A mount of None is reached directly.
            "mounts": {address.origin: None for address in addresses if address.is_loopback},
        }
        self._pools: dict[tuple[int, asyncio.AbstractEventLoop | None], Http] = {}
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
        # Raised out here, so that it has no link to httpx's error, which can quote a password.
        raise ConfigurationError(problem)

    def _pool(self, loop: asyncio.AbstractEventLoop | None) -> Http:
        if self._closed:
            raise RuntimeError("Cannot send a request, as the client has been closed.")
        owner = (os.getpid(), loop)
        if pool := self._pools.get(owner):
            return pool
        self._forget_unusable()
        # No lock, which another thread could be holding at a fork. `setdefault` picks one winner.
        return self._pools.setdefault(owner, self._new_pool())

    def _close(self, loop: asyncio.AbstractEventLoop | None) -> Http | None:
        self._closed = True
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

    def send(self, request: httpx.Request) -> httpx.Response:
        with suppress(UnicodeError):
            return self._pool(None).send(request)
        raise ConfigurationError(_BAD_HOST)

    def close(self) -> None:
        if pool := self._close(None):
            pool.close()


class AsyncConnections(_Pools[httpx.AsyncClient]):
    _kind = httpx.AsyncClient

    async def send(self, request: httpx.Request) -> httpx.Response:
        try:
            return await self._pool(asyncio.get_running_loop()).send(request)
        except ExceptionGroup as errors:
            if not errors.subgroup(OverflowError):
                raise
        raise ConfigurationError(_BAD_HOST)

    async def aclose(self) -> None:
        loop = None
        with suppress(RuntimeError):  # The child of a fork has no running loop, and so no pool.
            loop = asyncio.get_running_loop()
        if pool := self._close(loop):
            await pool.aclose()
