"""An HTTP/1.1 proxy on loopback that records each call and breaks the ones it is told to."""

import asyncio
import functools
import json
import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from .address import Address

ACTIONS = (
    "refuse",
    "drop_request",
    "drop_reply",
    "swallow",
    "hold_request",
    "hold_reply",
    "shorten_wait",
    "alter_reply",
)
# These carry a request_id.
IDENTIFIED_CALLS = {
    "acquire": rb"POST \S*/v1/leases ",
    "batch": rb"POST \S*/v1/leases/batch ",
    "renew": rb"POST \S*/v1/leases/[^/]+/renew ",
    "checkpoint": rb"(PUT|DELETE) \S*/v1/leases/[^/]+/checkpoint[ ?]",
    "release": rb"DELETE \S*/v1/leases/[^/ ]+ |POST \S*/v1/leases/[^/]+/release[ ?]",
}
CALLS = IDENTIFIED_CALLS | {
    "renew_many": rb"POST \S*/v1/leases/renew ",
    "status": rb"GET \S*/v1/resources/\S+/status[ ?]",
    "wait": rb"POST \S*/v1/resources/\S+/wait[ ?]",
    "probe": rb"GET \S*/healthz ",
}
CONTENT_LENGTH = re.compile(rb"(?im)^content-length: *(\d+)")


@dataclass
class Fault:
    action: str
    on: str
    at: int | None = None
    times: float = math.inf
    seconds: float | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    message: str = "Hm."
    code: int = 503
    status: str | None = None
    retry_after: int | None = None
    healed: asyncio.Event = field(default_factory=asyncio.Event)

    def applies(self, call: str, at: int) -> bool:
        return bool(self.times) and self.on in (call, "any") and self.at in (at, None)

    async def hold(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.healed.wait(), self.seconds)

    def refusal(self) -> tuple[bytes, bytes]:
        kind, body = "text/html", "<h1>Something went wrong</h1>"
        if self.status:
            kind, body = (
                "application/json",
                json.dumps({"status": self.status, "message": self.message}),
            )
        retry = f"retry-after: {self.retry_after}\r\n" if self.retry_after else ""
        head = f"HTTP/1.1 {self.code} Fault\r\ncontent-type: {kind}\r\n{retry}"
        return f"{head}content-length: {len(body)}\r\n\r\n".encode(), body.encode()


@dataclass
class Exchange:
    call: str
    at: int
    """The index of the address that it came to."""
    request: dict[str, Any]
    fault: Fault | None
    lease_id: str | None
    sent_at: float = field(default_factory=time.time)
    reply: dict[str, Any] = field(default_factory=dict)
    answered_at: float | None = None
    """When the reply was passed on, whether or not the worker was still listening."""


class Proxy:
    def __init__(self, upstream_port: int, prefix: str = "") -> None:
        self._prefix = prefix
        self.exchanges: list[Exchange] = []
        self.faults: list[Fault] = []
        self._upstream_port = upstream_port
        self.addresses: list[Address] = []

    def add_address(self) -> str:
        """Adds a port to the proxy, and returns its URL."""
        address = Address(functools.partial(self._serve, len(self.addresses)))
        self.addresses.append(address)
        return f"http://127.0.0.1:{address.port}{self._prefix}"

    async def stop(self) -> None:
        for address in self.addresses:
            await address.close()

    def heal(self) -> None:
        for fault in self.faults:
            fault.times = 0
            fault.healed.set()

    def calls(self, name: str, at: int | None = None) -> list[Exchange]:
        return [each for each in self.exchanges if each.call == name and at in (each.at, None)]

    async def _serve(
        self, at: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while await self._relay_one(at, reader, writer):
                pass

    async def _relay_one(
        self, at: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bool:
        head, body = await _read_message(reader)
        # A client that takes this for a forward proxy names the server in its request line.
        head = re.sub(rb"^(\w+ )http://[^/]+", rb"\1", head)
        call = next((name for name, line in CALLS.items() if re.match(line, head)), "other")
        fault = next((each for each in self.faults if each.applies(call, at)), None)
        lease = re.match(rb"\S+ \S*/v1/leases/([0-9a-f-]{36})", head)
        lease_id = lease[1].decode() if lease else None
        exchange = Exchange(call, at, _fields(head, body), fault, lease_id)
        self.exchanges.append(exchange)
        action = fault and fault.action
        if fault:
            fault.times -= 1

        if action == "swallow":
            await reader.read()
        if action in ("swallow", "drop_request"):
            return False
        if action == "shorten_wait":
            head, body = _with_json(head, exchange.request | {"wait_seconds": 1})

        if fault and action == "refuse":
            head, body = fault.refusal()
        elif fault and action == "hold_request":
            await fault.hold()
            head, body = await self._ask_server(head + body, None)
        else:
            head, body = await self._ask_server(head + body, reader)
        with suppress(ValueError):
            exchange.reply = json.loads(body)

        if fault and action == "alter_reply":
            head, body = _with_json(head, exchange.reply | fault.fields)
        if action == "drop_reply":
            return False
        if fault and action == "hold_reply":
            await fault.hold()
        exchange.answered_at = time.time()
        writer.write(head + body)
        return True

    async def _ask_server(
        self, request: bytes, caller: asyncio.StreamReader | None
    ) -> tuple[bytes, bytes]:
        """Forwards a request. If the caller hangs up, so does this, as if there were no proxy."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self._upstream_port)
        writer.write(request)
        reply = asyncio.create_task(_read_message(reader))
        try:
            while not (await asyncio.wait([reply], timeout=0.05))[0]:
                if caller and (caller.at_eof() or caller.exception()):
                    raise ConnectionResetError
            return reply.result()
        finally:
            reply.cancel()
            writer.close()


def _fields(head: bytes, body: bytes) -> dict[str, Any]:
    """The query and the body are one set of fields."""
    query = head.split()[1].partition(b"?")[2].decode()
    return {**dict(parse_qsl(query)), **json.loads(body or "{}")}


def _with_json(head: bytes, fields: dict[str, Any]) -> tuple[bytes, bytes]:
    body = json.dumps(fields).encode()
    return CONTENT_LENGTH.sub(b"content-length: %d" % len(body), head), body


async def _read_message(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    head = await reader.readuntil(b"\r\n\r\n")
    length = CONTENT_LENGTH.search(head)
    return head, await reader.readexactly(int(length[1]) if length else 0)
