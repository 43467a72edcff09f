"""A real server with its embedded Postgres, for the official MCP client to call."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("FENCEPOST_BIN", ROOT / "target/debug/fencepost")).resolve()


@dataclass
class Server:
    url: str
    key: str
    environment: dict[str, str]

    def shell(self, script):
        return subprocess.check_output(script, shell=True, env=self.environment, text=True)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    environment = {
        "PATH": f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}",
        "FENCEPOST_DATA_DIR": str(folder),
        "FENCEPOST_POSTGRES_BIN": os.environ.get("FENCEPOST_POSTGRES_BIN", ""),
    }
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--log-level", "warn"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            greeting = process.stdout.readline()
            assert "listening on" in greeting
            key = (folder / "api-key").read_text().strip()
            yield Server(greeting.split()[-1], key, environment)
        finally:
            process.terminate()
