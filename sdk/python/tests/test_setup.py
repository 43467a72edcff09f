"""A client that is set up wrongly says what to do, in one line, and shows no secret."""

import asyncio
import os
import pickle
import socket
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import fencepost
import pytest


def failure(kind, **settings):
    with (
        pytest.raises(kind) as raised,
        fencepost.Client(**settings) as client,
        client.hold("never", wait_seconds=3600),
    ):
        pytest.fail("the work started")
    message = str(raised.value)
    assert "\n" not in message
    error = raised.value
    while error:
        assert "fp_secret" not in repr(error)
        error = error.__cause__ or error.__context__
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


def test_a_wait_for_a_server_that_is_down_says_so_once(closed_url, caplog):
    with (
        fencepost.Client(closed_url, timeout_seconds=0.3) as client,
        pytest.raises(fencepost.Unreachable, match=closed_url),
    ):
        client.acquire("a", wait_seconds=1)
    assert [closed_url in message for message in caplog.messages] == [True]


def test_a_failed_handshake_does_not_use_up_the_wait():
    url = os.environ["FENCEPOST_URL"].replace("http:", "https:")
    assert url in failure(fencepost.Unreachable, url=url, timeout_seconds=1)


# The proxy is malformed, so making a client shows whether the variables are read.
@pytest.mark.parametrize(
    ("url", "direct"),
    [
        ("http://LocalHost:1", True),
        ("http://127.9.9.9", True),
        ("http://[::1]:1", True),
        ("http://[::ffff:127.0.0.1]", True),
        ("http://127.example.test", False),
        ("http://localhost.example.test", False),
        ("http://[2001:db8::1]", False),
    ],
)
def test_only_loopback_ignores_the_proxy_variables(monkeypatch, url, direct):
    monkeypatch.setenv("all_proxy", "http://127.0.0.1:port")
    refused = pytest.raises(fencepost.ConfigurationError, match="proxy variables")
    with nullcontext() if direct else refused:
        fencepost.Client(url).close()


@pytest.fixture
def remote_url(closed_url):
    """Not loopback, so the proxy variables apply. A direct call stays on this machine."""
    return closed_url.replace("127.0.0.1", "0.0.0.0")


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("http_proxy", "http://me:fp_secret/@127.0.0.1:{port}", "http://host:port"),
        ("https_proxy", "ftp://me:fp_secret@127.0.0.1:{port}", "http://host:port"),
        ("all_proxy", "socks5://me:fp_secret@127.0.0.1:{port}", "httpx[socks]"),
        ("http_proxy", "http://me:a@fp_secret../b@127.0.0.1:{port}", "host or port"),
        ("no_proxy", "fd00::/8", "IPv6"),
        ("no_proxy", "[fd00::1]", "IPv6"),
    ],
)
def test_a_proxy_variable_that_httpx_rejects(monkeypatch, remote_url, name, value, advice):
    monkeypatch.setenv(name, value.format(port=urlsplit(remote_url).port))
    assert advice in failure(fencepost.ConfigurationError, url=remote_url)


def test_a_proxy_port_that_asyncio_rejects(monkeypatch, remote_url):
    async def call():
        async with fencepost.AsyncClient(remote_url) as client:
            await client.usage()

    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{urlsplit(remote_url).port + 65536}")
    with pytest.raises(fencepost.ConfigurationError, match="host or port"):
        asyncio.run(call())


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_wants_a_password_is_reported(monkeypatch, remote_url, scheme):
    class Refuses(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(407)

        do_CONNECT = do_POST

    with HTTPServer(("127.0.0.1", 0), Refuses) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv(f"{scheme}_proxy", f"me:fp_secret@127.0.0.1:{proxy.server_port}")
        url = remote_url.replace("http", scheme)
        assert "password in the proxy variables" in failure(fencepost.ConfigurationError, url=url)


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
