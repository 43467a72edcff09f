"""A client that is set up wrongly says what to do, in one line, and shows no secret."""

import os
import pickle
import socket

import fencepost
import pytest


@pytest.fixture
def closed_url():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


def failure(kind, **settings):
    with (
        pytest.raises(kind) as raised,
        fencepost.Client(**settings) as client,
        client.hold("never", wait_seconds=3600),
    ):
        pytest.fail("the work started")
    message = str(raised.value)
    assert "\n" not in message
    assert "fp_secret" not in message
    return message


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "fp_secret", "ftp://127.0.0.1", "http://u:fp_secret@127.0.0.1:1", ""]
)
def test_a_malformed_url(url):
    assert "FENCEPOST_URL" in failure(fencepost.ConfigurationError, url=url)


@pytest.mark.parametrize("key", ["", "fp_secret\nX-Other: 1", "“fp_secret”"])
def test_a_missing_or_malformed_key(key):
    assert "FENCEPOST_API_KEY" in failure(fencepost.ConfigurationError, api_key=key)


def test_a_wrong_key():
    assert "FENCEPOST_API_KEY" in failure(fencepost.Unauthorized, api_key="fp_secret")


def test_an_unreachable_server_does_not_use_up_the_wait(closed_url):
    message = failure(fencepost.Unreachable, url=closed_url, timeout_seconds=0.3)
    assert closed_url in message


def test_an_unknown_outcome_carries_the_request_id_even_between_processes():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        fencepost.Client(
            f"http://127.0.0.1:{silent.getsockname()[1]}", timeout_seconds=1
        ) as client,
        pytest.raises(fencepost.OutcomeUnknown) as unknown,
    ):
        client.acquire("a", request_id="mine")
    assert pickle.loads(pickle.dumps(unknown.value)).request_id == "mine"


def test_a_trailing_slash_is_harmless():
    with fencepost.Client(os.environ["FENCEPOST_URL"] + "/") as client:
        assert client.usage().plan == "unlimited"
