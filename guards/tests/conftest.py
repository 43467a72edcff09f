import tempfile
import uuid
from pathlib import Path

import pytest
import stores


def running(kind):
    # Not tmp_path: Postgres may run as another user, and a socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        store = kind(Path(folder))
        yield store
        store.stop()


@pytest.fixture(scope="session")
def postgres():
    yield from running(stores.Postgres)


@pytest.fixture(scope="session")
def sqlite():
    yield from running(stores.Sqlite)


@pytest.fixture(scope="session")
def redis():
    yield from running(stores.Redis)


@pytest.fixture(params=["postgres", "sqlite", "redis"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def resource():
    return f"it's/é {uuid.uuid4()}"
