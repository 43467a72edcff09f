"""One node for all the tests, with mail and billing on. Its clock moves only when it is stepped."""

import uuid

import pytest

import chromium
from fake_stripe import FakeStripe
from servers import PATIENCE_SECONDS, SOURCE_URL, Mailpit, Node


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
        *("--source-url", SOURCE_URL),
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


@pytest.fixture(scope="session")
def browser():
    with chromium.launch() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails on a script error, and on anything that the content security policy blocks."""
    context = browser.new_context(has_touch=True, permissions=["clipboard-read", "clipboard-write"])
    page, errors = context.new_page(), []
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    # So that no test waits for the cover of a confirmation page to lift.
    context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": 100})
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    context.close()
    assert [text for text in errors if not text.startswith("Failed to load resource")] == []
