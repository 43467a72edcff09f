"""These tests need a server of their own: run them with `scripts/checks/sdks python`."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import fencepost
import pytest


def pytest_configure():
    if "FENCEPOST_TEST_DEPLOYMENT" not in os.environ:
        raise pytest.UsageError(__doc__)


class Awaited:
    """Lets one test drive the asyncio client as it does the blocking one."""

    def __init__(self, runner):
        self._runner = runner
        self._client = fencepost.AsyncClient()
        self._settings = self._client._settings

    def __getattr__(self, name):
        return lambda *args, **kwargs: self._runner.run(
            getattr(self._client, name)(*args, **kwargs)
        )


@pytest.fixture
def client():
    with fencepost.Client() as client:
        yield client


@pytest.fixture
def closed_url():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture
def deployment():
    return json.loads(os.environ["FENCEPOST_TEST_DEPLOYMENT"])


@pytest.fixture
def run_program():
    def run(name, *arguments):
        command = [sys.executable, Path(__file__).parent / "programs" / name, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def behind_nginx(deployment):
    with fencepost.Client(deployment["gateway"]) as client:
        yield client


@pytest.fixture
def awaited():
    with asyncio.Runner() as runner:
        client = Awaited(runner)
        yield client
        client.aclose()


@pytest.fixture(params=["client", "awaited", "behind_nginx"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def resource():
    return f"{uuid.uuid4()}/../é 100%2F?#&+/status"
