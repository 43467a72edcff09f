"""These tests need a server of their own: run them with `scripts/checks/sdks python`."""

import asyncio
import os
import uuid

import fencepost
import pytest


def pytest_configure():
    if "FENCEPOST_TEST_SERVER" not in os.environ:
        raise pytest.UsageError(__doc__)


class Awaited:
    """Lets one test drive the asyncio client as it does the blocking one."""

    def __init__(self, runner):
        self._runner = runner
        self._client = fencepost.AsyncClient()

    def __getattr__(self, name):
        return lambda *args, **kwargs: self._runner.run(
            getattr(self._client, name)(*args, **kwargs)
        )


@pytest.fixture
def client():
    with fencepost.Client() as client:
        yield client


@pytest.fixture(params=["blocking", "asyncio"])
def either(request, client):
    if request.param == "blocking":
        yield client
        return
    with asyncio.Runner() as runner:
        awaited = Awaited(runner)
        yield awaited
        awaited.aclose()


@pytest.fixture
def resource():
    return f"{uuid.uuid4()}/../é 100%2F?#&+/status"
