"""A real server on a free port, with its own Postgres in a temporary folder.

As a program, runs a command with FENCEPOST_URL and FENCEPOST_API_KEY set for such a server.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

BINARY = Path(os.environ.get("FENCEPOST_BIN", "target/debug/fencepost")).resolve()


def clean_environment() -> dict[str, str]:
    """Keeps the developer's own database, server and proxy out of the tests."""
    theirs = re.compile(r"FENCEPOST_(?!POSTGRES_).*|DATABASE_URL|.*_PROXY", re.IGNORECASE)
    return {name: value for name, value in os.environ.items() if not theirs.fullmatch(name)}


@dataclass
class Server:
    port: int
    data_dir: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def database_url(self) -> str:
        """Of its embedded Postgres."""
        return f"postgres://fencepost@/postgres?host={quote(str(self.data_dir / 'postgres'))}"

    def admin(self, *arguments: str) -> bytes:
        command = [str(BINARY), "admin", *arguments, "--data-dir", str(self.data_dir)]
        return subprocess.check_output(command, env=clean_environment(), timeout=120)

    def new_project(self, plan: str = "unlimited", name: str = "") -> str:
        """Returns its admin key."""
        created = self.admin(
            "project", "create", name or uuid.uuid4().hex, "--plan", plan, "--json"
        )
        return str(json.loads(created)["api_key"])


@contextmanager
def running_server() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data_dir, log = folder / "data", folder / "log"
        command = [str(BINARY), "serve", "--listen", "127.0.0.1:0", "--data-dir", str(data_dir)]
        with log.open("w") as sink:
            process = subprocess.Popen(command, env=clean_environment(), stdout=sink, stderr=sink)
        try:
            yield Server(announced_port(process, log), data_dir)
        finally:
            process.terminate()
            process.wait(60)


def announced_port(process: subprocess.Popen[bytes], log: Path) -> int:
    give_up_at = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < give_up_at:
        if found := re.search(r"http://127\.0\.0\.1:([1-9]\d*)\D", log.read_text()):
            return int(found[1])
        time.sleep(0.05)
    raise SystemExit(f"The server did not start:\n{log.read_text()}")


if __name__ == "__main__":
    with running_server() as server:
        settings = {
            "FENCEPOST_URL": server.url,
            "FENCEPOST_API_KEY": server.new_project(),
            "FENCEPOST_TEST_SERVER": "1",  # Tests refuse to run against any other.
        }
        sys.exit(subprocess.call(sys.argv[1:], env=clean_environment() | settings))
