"""A URL that lists several nodes. The shared scenarios cover holders, waiters and observers."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fencepost
import pytest
from fencepost import _request
from fencepost._addresses import Addresses


@pytest.fixture
def live_url():
    return os.environ["FENCEPOST_URL"]


@pytest.fixture
def broken():
    """Starts a node that answers with this HTTP status, or hangs up. Gives its URL and calls."""

    def start(status=None, before_answering=lambda: None):
        paths = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                paths.append(self.path)
                before_answering()
                if status:
                    self.send_response_only(status)
                    self.end_headers()
                    self.wfile.write(b'{"status": "UNAVAILABLE", "message": "it is busy"}')

            do_GET = do_POST

        node = nodes.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=node.serve_forever, args=[0.01], daemon=True).start()
        nodes.callback(node.shutdown)
        return f"http://127.0.0.1:{node.server_port}", paths

    with ExitStack() as nodes:
        yield start


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("http://a:1,http://b:2", ["http://a:1", "http://b:2"]),
        (" ,http://a/ , https://b/x/,\r\n", ["http://a", "https://b/x"]),
        ("http://a\r\nHTTP://b\thttp://[::1]:3", ["http://a", "HTTP://b", "http://[::1]:3"]),
        ("http://a,,http://b,http://a/", ["http://a", "http://b"]),
        ("http://a/x,y,http://b", ["http://a/x,y", "http://b"]),
        ("http://a," * 17, ["http://a"]),
    ],
)
def test_lists_as_people_type_them(text, urls):
    assert [address.url for address in Addresses(text).all] == urls


@pytest.mark.parametrize(
    "url",
    [
        "http://a,fp_secret",
        "http://a:1, fp_secret:2",
        "fp_secret,http://b",
        "http://a fp_secret",
        "http://a,ftp://fp_secret",
        "http://a,http://u:fp_secret@b",
        ",",
    ],
)
def test_a_malformed_list(url):
    with pytest.raises(fencepost.ConfigurationError, match="FENCEPOST_URL") as raised:
        fencepost.Client(url)
    assert "fp_secret" not in str(raised.value)
    assert ("its own http://" in str(raised.value)) == ("," in url)


def test_at_most_sixteen():
    urls = [f"http://node{number}" for number in range(17)]
    assert len(Addresses(",".join(urls[:16])).all) == 16
    with pytest.raises(fencepost.ConfigurationError, match="at most 16"):
        fencepost.Client(",".join(urls))


def test_every_address_is_tried_with_no_pause(closed_url, live_url):
    # With pauses between them, these would take longer than the timeout.
    urls = [f"{closed_url}/{number}" for number in range(15)]
    with fencepost.Client(",".join([*urls, live_url])) as client:
        assert client.create_key().api_key


@pytest.mark.parametrize("status", [None, 503])
def test_a_new_key_is_not_asked_for_twice(broken, live_url, status):
    url, paths = broken(status)
    with fencepost.Client(f"{url},{live_url}") as client:
        with pytest.raises(fencepost.OutcomeUnknown, match=url):
            client.create_key(name="twice")
        assert "twice" not in [key.name for key in client.list_keys().keys]
    assert paths == ["/v1/keys"]


def test_unknown_stays_unknown(broken, closed_url):
    url, _ = broken()
    with (
        fencepost.Client(f"{url},{closed_url}", timeout_seconds=1) as client,
        pytest.raises(fencepost.OutcomeUnknown, match=url),
    ):
        client.acquire("a")


def test_calls_that_fail_together_move_the_client_once(broken, live_url):
    together = threading.Barrier(2)
    first, _ = broken(before_answering=lambda: together.wait(60))
    third, paths = broken()
    with fencepost.Client(f"{first},{live_url},{third}") as client, ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: client.usage().plan, range(2))) == ["unlimited"] * 2
        client.usage()
    assert paths == []


def test_a_wait_that_is_cut_short_does_not_blame_its_node(broken):
    over = threading.Event()
    first, _ = broken(503)
    waiting, _ = broken(before_answering=lambda: over.wait(60))
    # The pause after the 503 leaves less time than the wait asks for.
    with fencepost.Client(f"{first},{waiting}", timeout_seconds=0.05) as client:
        with pytest.raises(fencepost.OutcomeUnknown):
            client.wait("a", timeout_seconds=2)
        over.set()
        assert client._settings.addresses.current()[0].url == waiting


def test_a_host_that_never_accepts_is_passed_over(monkeypatch, live_url, resource):
    monkeypatch.setattr(_request, "ATTEMPT_SECONDS", 600)
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, ExitStack() as queued:
        with suppress(TimeoutError):
            while True:
                queued.enter_context(socket.create_connection(full.getsockname(), 0.2))
        url = f"http://127.0.0.1:{full.getsockname()[1]},{live_url}"
        # Only the limit on connecting can end the first attempt before the call's time is up.
        with fencepost.Client(url, timeout_seconds=1) as client:
            assert not client.wait(resource, timeout_seconds=60).timed_out


def test_each_address_has_its_own_proxy_and_prefix(monkeypatch, broken, closed_url, deployment):
    proxy, paths = broken(502)
    monkeypatch.setenv("http_proxy", proxy)
    remote = closed_url.replace("127.0.0.1", "0.0.0.0")
    with fencepost.Client(f"{remote}/x,{deployment['gateway']}") as client:
        assert client.usage().plan == "unlimited"
    assert paths == [f"{remote}/x/v1/usage"]
