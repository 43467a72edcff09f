"""A real node with its embedded Postgres, and a real SMTP server, both on loopback."""

import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import requests

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("FENCEPOST_BIN", ROOT / "target/debug/fencepost")).resolve()
PATIENCE_SECONDS = 60
SOURCE_URL = "https://example.com/fencepost.git"
T = TypeVar("T")


def eventually(what: str, probe: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.05)
    return found


class Port:
    """Stays bound, so that nobody else is given the port while its server is down."""

    def __init__(self) -> None:
        self.socket = socket.socket()
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.socket.getsockname()[1]}"

    def is_served(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(self.socket.getsockname()) == 0


class Node:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, Port()
        self.url = f"http://{self.port.address}"
        self.environment = {
            "PATH": os.environ["PATH"],
            "FENCEPOST_DATA_DIR": str(folder / "data"),
            "FENCEPOST_POSTGRES_BIN": os.environ.get("FENCEPOST_POSTGRES_BIN", ""),
            "FENCEPOST_LISTEN": self.port.address,
            "FENCEPOST_PUBLIC_URL": self.url,
        }

    def start(self, *settings: str) -> None:
        output = self.folder / "stdout"
        with output.open("w") as stdout, (self.folder / "log").open("a") as log:
            command = [str(BINARY), "serve", *settings]
            self.process = subprocess.Popen(
                command, env=self.environment, stdout=stdout, stderr=log
            )
        eventually("the node starts", lambda: output.read_text() or self.process.poll())
        assert "listening on" in output.read_text(), self.log()

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def admin(self, *words: str) -> Any:
        command = [str(BINARY), "admin", *words, "--json"]
        return json.loads(subprocess.check_output(command, env=self.environment))

    def sql(self, script: str) -> str:
        sockets = str(self.folder / "data/postgres")
        command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-h", sockets, "-U", "fencepost"]
        environment = {"PATH": os.environ["PATH"], "PGOPTIONS": "-c search_path=fencepost"}
        output = subprocess.check_output(
            [*command, "postgres"], input=script, env=environment, text=True
        )
        return output.strip()

    def freeze_clock(self) -> None:
        """Stops the database's lease clock early in this month. No call takes that for a jump."""
        schema = self.sql("select name from function_schemas")
        self.sql(
            "create table public.clock as select date_trunc('month', now(), 'UTC')"
            " + interval '11 days 9 hours 30 minutes' as now;"
            f"create or replace function {schema}.clock() returns timestamptz"
            " language sql as 'select now from public.clock';"
            f"create or replace function {schema}.clock_lead("
            "p_now timestamptz, p_expected timestamptz) returns interval"
            " language sql as 'select make_interval()'"
        )

    def step_clock(self, seconds: float) -> None:
        self.sql(f"update public.clock set now = now + {seconds} * interval '1 second'")


class Api:
    def __init__(self, node: Node, key: str) -> None:
        self.url, self.key, self.session = node.url, key, requests.Session()

    def call(self, method: str, path: str, **body: Any) -> Any:
        headers = {"Authorization": f"Bearer {self.key}", "Connection": "close"}
        reply = self.session.request(
            method, self.url + path, json=body or None, headers=headers, timeout=90
        )
        return reply.json()

    def acquire(self, resource: str, **terms: Any) -> Any:
        return self.call("POST", "/v1/leases", resource=resource, **terms)

    def on(self, lease: Any, method: str, word: str = "", **body: Any) -> Any:
        return self.call(method, f"/v1/leases/{lease['lease_id']}/{word}", **body)


class Mailpit:
    """Wants a password, and has no mailbox outside example.com."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.smtp, self.web = folder, Port(), Port()
        (folder / "passwords").write_text("leases:s@cret")
        self.settings = [
            *("--smtp-url", f"smtp://leases:s%40cret@{self.smtp.address}?tls=off"),
            *("--mail-from", "Leases <leases@example.com>"),
        ]

    def start(self, *options: str) -> None:
        self.process = subprocess.Popen(
            [
                *("mailpit", "--quiet", "--disable-version-check", "--smtp-disable-rdns"),
                *("--smtp", self.smtp.address, "--listen", self.web.address),
                *("--database", str(self.folder / "mail.db")),
                *("--smtp-auth-file", str(self.folder / "passwords"), "--smtp-auth-allow-insecure"),
                *("--smtp-allowed-recipients", r"@example\.com$", *options),
            ]
        )
        eventually("mailpit starts", lambda: self.smtp.is_served() and self.web.is_served())

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def unread(self, address: str) -> Any:
        query = {"query": f'is:unread to:"{address}"'}
        return self.get("search", query)["messages"]

    def take(self, address: str) -> Any:
        """Waits for the oldest unread mail to this address."""
        unread = eventually(f"{address} has mail", lambda: self.unread(address))
        return self.get(f"message/{unread[-1]['ID']}", {})

    def get(self, path: str, query: dict[str, str]) -> Any:
        return requests.get(f"http://{self.web.address}/api/v1/{path}", query, timeout=60).json()


def link_in(text: str) -> str:
    found = re.search(r"http://\S+/confirm\?token=\w+", text)
    assert found, text
    return found[0]


def command_in(text: str) -> str:
    [command] = [line for line in text.splitlines() if line.startswith("curl ")]
    return command


def paste(command: str) -> Any:
    """Runs a `curl` line as a page or a mail shows it."""
    return json.loads(subprocess.check_output(command, shell=True, stderr=subprocess.DEVNULL))
