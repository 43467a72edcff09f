"""One scenario, played by one worker. README.md lists the steps."""

import asyncio
import math
import signal
import socket
from contextlib import ExitStack
from typing import Any

from .project import RESOURCE, Project
from .proxy import ACTIONS, CALLS, Fault, Proxy
from .server import Server
from .stall import stalled_row
from .waiting import Failure, matches, require, until
from .worker import Worker

DEFAULTS: dict[str, Any] = {
    "resource": RESOURCE,
    "ttl_seconds": 12,
    "wait_seconds": 0,
    "once": False,
}


class Play:
    def __init__(self, project: Project, proxy: Proxy, worker: Worker, server: Server) -> None:
        self.project, self.proxy, self.worker = project, proxy, worker
        self.paused = False
        self.options: dict[str, Any] = {}
        self._server = server
        self._stalls = ExitStack()
        self._unused_port = socket.socket()

    async def open(self) -> None:
        await self.project.issue_worker_key()

    async def close(self) -> None:
        await self.worker.kill()
        await asyncio.to_thread(self._stalls.close)
        await self.proxy.stop()
        await self.project.close()
        self._unused_port.close()

    async def step(self, step: dict[str, Any]) -> None:
        (verb, subject), *rest = step.items()
        # Keyword arguments, so that a misspelt field fails instead of checking nothing.
        details = {"with_" if name == "with" else name: value for name, value in rest}
        await getattr(self, f"_do_{verb}")(subject, **details)

    async def _do_start(self, options: dict[str, Any]) -> None:
        options = self.options = DEFAULTS | options
        # Bound but not listening: connections are refused, and nobody else can have the port.
        self._unused_port.bind(("127.0.0.1", 0))
        urls = [self.proxy.add_address() for _ in range(options.pop("addresses", 1))]
        addresses = {"proxy": urls[0], "closed": f"127.0.0.1:{self._unused_port.getsockname()[1]}"}
        env = {name: value.format(**addresses) for name, value in options.pop("env", {}).items()}
        url = options.pop("url", ",".join(urls)).format(*urls, **addresses)
        if options.pop("remote", False):
            # Not a loopback address, so proxy settings apply. A direct call stays on this machine.
            url = f"http://0.0.0.0:{self._unused_port.getsockname()[1]}"
        down = options.pop("down", [])
        for index, address in enumerate(self.proxy.addresses):
            if down is not True and index not in down:
                await address.listen()
        admin = options.pop("admin", False)
        key = self.project.admin_key if admin else self.project.worker_key["api_key"]
        await self.worker.start(url, key, options, env)

    async def _do_listen(self, _: bool) -> None:
        for address in self.proxy.addresses:
            await address.listen()

    async def _do_kill(self, index: int) -> None:
        await self.proxy.addresses[index].kill()

    async def _do_tell(self, command: str) -> None:
        self.worker.tell(command)

    async def _do_signal(self, name: str) -> None:
        assert self.worker.process
        self.paused = True
        self.worker.process.send_signal(signal.Signals[name])

    async def _do_sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _do_see(
        self,
        name: str,
        with_: dict[str, Any] | None = None,
        between: dict[str, list[float]] | None = None,
    ) -> None:
        event = await self.worker.see(name)
        for field, (least, most) in (between or {}).items():
            require(least <= event[field] <= most, f"the worker reported {event}")
        require(matches(with_ or {}, event), f"the worker reported {event}")

    async def _do_outcome(
        self,
        expected: str | list[str],
        started: bool = True,
        says: str = "",
        omits: str | None = None,
        with_: dict[str, Any] | None = None,
    ) -> None:
        event = await self.worker.see("outcome")
        outcome, message = event["outcome"], event.get("message", "")
        require(says in message and not (omits and omits in message), f"it said {message!r}")
        logged = [line for line in self.worker.output if omits and omits in line]
        require(not logged, f"it logged {logged}")
        allowed = [expected] if isinstance(expected, str) else expected
        require(outcome in allowed, f"the outcome was {outcome}")
        require(matches(with_ or {}, event), f"the worker reported {event}")
        require(bool(self.worker.named("started")) == started, f"started was {not started}")

    async def _do_fault(self, action: str, on: str, **details: Any) -> None:
        require(action in ACTIONS and on in (*CALLS, "any"), "no such fault")
        self.proxy.faults.append(Fault(action, on, **details))

    async def _do_heal(self, _: bool) -> None:
        self.proxy.heal()
        await asyncio.to_thread(self._stalls.close)

    async def _do_stall(self, index: int) -> None:
        lease_id = await self.project.holder_of(f"{RESOURCE}/{index}")
        stall = stalled_row(self._server.database_url, lease_id)
        await asyncio.to_thread(self._stalls.enter_context, stall)

    async def _do_plan(self, plan: str) -> None:
        await asyncio.to_thread(self._server.admin, "project", "set-plan", self.project.name, plan)

    async def _do_revoke(self, index: int) -> None:
        await self._do_api("revoke_holder", {"resource": f"{RESOURCE}/{index}"})

    async def _do_sent(
        self,
        call: str,
        at: int | None = None,
        exactly: int | None = None,
        at_least: int = 0,
        at_most: float = math.inf,
    ) -> None:
        await until(lambda: len(self.proxy.calls(call, at)) >= at_least)
        count = len(self.proxy.calls(call, at))
        require(count <= at_most and exactly in (None, count), f"{count} were sent")

    async def _do_answered(
        self, call: str, at: int | None = None, with_: str | None = None, times: int = 1
    ) -> None:
        def enough() -> bool:
            answered = [each for each in self.proxy.calls(call, at) if each.answered_at]
            return sum(with_ in (None, each.reply.get("status")) for each in answered) >= times

        await until(lambda: enough() or self.worker.named("outcome"))
        require(enough(), "the worker ended first")

    async def _do_api(
        self,
        name: str,
        with_: dict[str, Any] | None = None,
        gets: dict[str, Any] | None = None,
        until: dict[str, Any] | None = None,
        lacks: str = "",
    ) -> None:
        while True:
            reply = await self.ask(name, with_ or {})
            if matches(until or gets or {"ok": True}, reply) and not reply.get(lacks):
                return
            if not until:
                raise Failure(f"the server answered {reply}")
            await asyncio.sleep(0.1)

    async def ask(self, name: str, fields: dict[str, Any]) -> dict[str, Any]:
        grants = self.worker.named("started") or self.worker.named("elected")
        return await self.project.call(name, fields, grants[-1]["lease_id"] if grants else "")
