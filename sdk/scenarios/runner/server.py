"""A real server on a free port, with its own Postgres in a temporary folder.

As a program, runs a command with FENCEPOST_URL and FENCEPOST_API_KEY set for such a server.
"""

import json
import os
import re
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

BINARY = Path(os.environ.get("FENCEPOST_BIN", "target/debug/fencepost")).resolve()


def clean_environment() -> dict[str, str]:
    """Keeps the developer's own database, server and proxy out of the tests."""
    theirs = re.compile(r"FENCEPOST_(?!POSTGRES_|BIN$).*|DATABASE_URL|.*_PROXY", re.IGNORECASE)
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
    command = [str(BINARY), "serve", "--temporary", "--log-level", "error"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            if not (line := process.stdout.readline()):
                raise SystemExit("The server did not start.")
            started = json.loads(line)
            yield Server(int(started["url"].rpartition(":")[2]), Path(started["data_dir"]))
        finally:
            process.terminate()


if __name__ == "__main__":
    with running_server() as server:
        settings = {
            "FENCEPOST_URL": server.url,
            "FENCEPOST_API_KEY": server.new_project(),
            "FENCEPOST_TEST_SERVER": "1",  # Tests refuse to run against any other.
        }
        sys.exit(subprocess.call(sys.argv[1:], env=clean_environment() | settings))
