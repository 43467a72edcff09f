"""What several test files share: processes, the holder's clock, and code from the docs."""

import json
import os
import queue
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from subprocess import PIPE

from fencepost import _clock
from runner.server import clean_environment

ROOT = Path(__file__).resolve().parents[3]
PATIENCE_SECONDS = 90


def sleep_the_machine(monkeypatch, seconds):
    """Moves the holder's clock without firing any timer."""
    real = _clock.now
    monkeypatch.setattr(_clock, "now", lambda: real() + seconds)


def until(condition):
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up_at
        time.sleep(0.05)


def documented(page, name, **defined):
    text = (ROOT / page).read_text()
    exec(re.search(rf"<!-- test: {name} -->\n```python\n(.*?)```", text, re.DOTALL)[1], defined)
    return defined


class Node:
    def __init__(self, server, log):
        # Bound but not listening, so that nobody else is given the port while the node is down.
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{self._reserved.getsockname()[1]}"
        self.url, self._log = f"http://{address}", log
        self._command = [server["binary"], "serve", "--listen", address]
        self._command += ["--database-url", server["database_url"]]

    def start(self):
        with self._log.open("w") as sink:
            self._process = subprocess.Popen(
                self._command, env=clean_environment(), stdout=sink, stderr=sink
            )
        until(lambda: self._process.poll() is not None or "listening on" in self._log.read_text())
        assert self._process.poll() is None, self._log.read_text()

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._reserved.close()


class Worker:
    """A scenario worker, `sync` or `asyncio`. sdk/scenarios/README.md has its protocol."""

    def __init__(self, kind, url, **options):
        program = ROOT / f"sdk/scenarios/workers/python_{kind}.py"
        self.process = subprocess.Popen(
            [sys.executable, "-B", program, json.dumps(options)],
            env=os.environ | {"FENCEPOST_URL": url},
            stdin=PIPE,
            stdout=PIPE,
            text=True,
        )
        self._events = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self._events.put(json.loads(line))

    def see(self, name, **fields):
        """Skips to the next such event."""
        while True:
            event = self._events.get(timeout=PATIENCE_SECONDS)
            if event["event"] == name and fields.items() <= event.items():
                return event
            assert event["event"] != "outcome", event

    def tell(self, command):
        print(command, file=self.process.stdin, flush=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
