"""One node for all the tests, with mail and billing on. Its clock moves only when it is stepped."""

import uuid

import pytest

from fake_stripe import FakeStripe
from servers import Mailpit, Node


@pytest.fixture(scope="session")
def mailpit(tmp_path_factory):
    mailpit = Mailpit(tmp_path_factory.mktemp("mail"))
    mailpit.start()
    yield mailpit
    mailpit.stop()


@pytest.fixture(scope="session")
def fake():
    with FakeStripe() as fake:
        yield fake
        fake.shutdown()


@pytest.fixture(scope="session")
def settings(mailpit, fake):
    return [
        *mailpit.settings,
        *fake.settings,
        "--sweep-interval",
        "1s",
        "--links-per-client",
        "999",
    ]


@pytest.fixture(scope="session")
def node(tmp_path_factory, settings):
    node = Node(tmp_path_factory.mktemp("node"))
    node.start(*settings)
    try:
        node.freeze_clock()
        yield node
    finally:
        node.stop()


@pytest.fixture
def address():
    return f"ops-{uuid.uuid4().hex[:6]}@example.com"
