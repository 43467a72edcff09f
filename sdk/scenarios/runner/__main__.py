"""Plays every scenario with every worker, and exits 1 if any fails."""

import argparse
import asyncio
import shlex
import sys
import time
import uuid
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import tomllib

from . import rules
from .gateway import PREFIX, running_gateway
from .play import Play
from .project import Project
from .proxy import Proxy
from .server import Server, running_server
from .waiting import PATIENCE_SECONDS
from .worker import Worker

CASES = Path(__file__).resolve().parent.parent / "cases"


@dataclass
class Stage:
    server: Server
    gateway_port: int
    http: httpx.AsyncClient
    playing: asyncio.Semaphore
    # Starting a process is the only heavy part. Many at once would starve the timers of others.
    starting: asyncio.Semaphore


async def play_one(stage: Stage, title: str, scenario: dict[str, Any], command: list[str]) -> bool:
    async with stage.playing:
        server = stage.server
        name = uuid.uuid4().hex
        key = await asyncio.to_thread(server.new_project, scenario.get("plan", "unlimited"), name)
        behind_nginx = scenario.get("nginx")
        proxy = Proxy(stage.gateway_port, PREFIX) if behind_nginx else Proxy(server.port)
        project = Project(stage.http, server.url, key, name)
        play = Play(project, proxy, Worker(command), server)
        began, doing = time.time(), "the set-up"
        try:
            await play.open()
            for step in scenario["steps"]:
                doing = str(step)
                # The wait for a turn to start is not the worker's, so it is not timed.
                async with stage.starting if "start" in step else nullcontext():
                    await asyncio.wait_for(play.step(step), PATIENCE_SECONDS)
            doing = "the closing checks"
            await asyncio.wait_for(play.worker.dismiss(), PATIENCE_SECONDS)
            await rules.check(play)
        except Exception as error:
            print(f"FAIL {title}\n  at {doing}\n  {error!r}\n{timeline(play, began)}", flush=True)
            return False
        finally:
            await play.close()
        print(f"ok   {title} ({time.time() - began:.1f} s)", flush=True)
        return True


def timeline(play: Play, began: float) -> str:
    entries = [(event["at"], str(event)) for event in play.worker.events]
    for each in play.proxy.exchanges:
        fault = f" [{each.fault.action}]" if each.fault else ""
        entries.append((each.sent_at, f"{each.call} at {each.at}{fault} {each.request}"))
        if each.answered_at:
            entries.append((each.answered_at, f"{each.call} -> {each.reply.get('status')}"))
    lines = [f"{at - began:7.2f}  {text}" for at, text in sorted(entries)]
    return "\n".join(f"  {line}" for line in lines + play.worker.output)


Selected = list[tuple[str, dict[str, Any], list[str]]]


def select(arguments: argparse.Namespace) -> tuple[Selected, list[str]]:
    """The scenarios to play, and the titles of those that need what their worker lacks."""
    plays: Selected = []
    left_out = []
    lacking = {sdk: set(features.split(",")) for sdk, features in arguments.lacks}
    for path in sorted(CASES.glob("*.toml")):
        for name, scenario in tomllib.loads(path.read_text()).items():
            for sdk, command in arguments.worker:
                title = f"{sdk}: {path.stem}/{name}"
                if not any(text in title for text in arguments.only or [""]):
                    continue
                if missing := features_of(scenario) & lacking.get(sdk, set()):
                    left_out.append(f"{title} (needs {', '.join(sorted(missing))})")
                else:
                    plays.append((title, scenario, shlex.split(command)))
    return plays, left_out


def features_of(scenario: dict[str, Any]) -> set[str]:
    """The options that it starts its worker with, and the plain call that it asks for."""
    starts = [step["start"] for step in scenario["steps"] if "start" in step]
    return {name for start in starts for name in [*start, start.get("call")] if name}


async def play_all(server: Server, gateway_port: int, plays: Selected, jobs: int) -> list[bool]:
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    async with httpx.AsyncClient(timeout=90, limits=limits, trust_env=False) as http:
        stage = Stage(server, gateway_port, http, asyncio.Semaphore(jobs), asyncio.Semaphore(2))
        return await asyncio.gather(*(play_one(stage, *each) for each in plays))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m runner", description=__doc__)
    parser.add_argument(
        "--worker", nargs=2, action="append", required=True, metavar=("NAME", "COMMAND")
    )
    parser.add_argument(
        "--lacks",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "FEATURES"),
        help="leave out what needs these options or calls, which have commas between them",
    )
    parser.add_argument("--only", action="append", help="play the titles that contain this text")
    parser.add_argument("--jobs", type=int, default=32, help="how many to play at once")
    arguments = parser.parse_args()
    plays, left_out = select(arguments)
    if not plays:
        parser.error(f"no scenario's title contains {arguments.only!r}")
    with running_server() as server, running_gateway(server) as gateway_port:
        server.admin("plan", "set", "one-unit", "--units", "1")
        results = asyncio.run(play_all(server, gateway_port, plays, arguments.jobs))
    for title in left_out:
        print(f"left out: {title}")
    print(f"{sum(results)} of {len(results)} passed, and {len(left_out)} were left out")
    return 0 if all(results) else 1


sys.exit(main())
