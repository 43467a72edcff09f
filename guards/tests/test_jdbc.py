"""The Java SDK's JdbcGuard, through each database's usual driver."""

import os
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
import stores
from manual import ROOT
from stores import ALL
from support import SQL, on, reports_of

BUILT = ROOT / "sdk/java/tests/target"
WORKER = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"]
WORKER += [f"{BUILT}/fencepost-tests.jar:{BUILT}/dependency/*", "fencepost.workers.GuardWorker"]


@contextmanager
def tcp_port_for(path):
    """The stores listen only on Unix sockets, which the drivers cannot reach by themselves."""

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def relay(driver, *_):
        with socket.socket(socket.AF_UNIX) as database:
            database.connect(str(path))
            threading.Thread(target=copy, args=[driver, database], daemon=True).start()
            copy(database, driver)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@pytest.fixture
def jdbc_url(store):
    if isinstance(store, stores.Sqlite):
        yield f"jdbc:sqlite:{store.path}"
    elif isinstance(store, stores.Postgres):
        with tcp_port_for(store.folder / ".s.PGSQL.5432") as port:
            yield f"jdbc:postgresql://127.0.0.1:{port}/postgres?user=test"
    else:
        with tcp_port_for(store.folder / "socket") as port:
            yield f"jdbc:mariadb://127.0.0.1:{port}/app?user=root"


@pytest.fixture
def holder(server, client, jdbc_url, resource):
    """Takes a capacity or a folder. Gives the lease, and a function that has the worker write."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(WORKER, env=os.environ | server, **pipes) as worker:

        def ask(*lines):
            print(*lines, sep="\n", file=worker.stdin, flush=True)
            return worker.stdout.readline().strip()

        yield lambda kind: (client.get_lease(ask(jdbc_url, resource, kind)), ask)
        worker.kill()


def fenced_slots(store, db, name):
    # MySQL's guard keeps a row of its own at slot 1000.
    query = "SELECT slot FROM fencepost_fences WHERE resource = %s AND slot < 1000 ORDER BY slot"
    return [slot for (slot,) in store.execute(db, query, (name,))]


@on(*SQL)
def test_an_exclusive_holder_writes_until_it_is_replaced(store, db, client, resource, holder):
    lease, write = holder(1)
    assert write("own first") == "written"
    assert write("own fail") == "ArithmeticException HELD"
    assert write("joined second") == "written"
    assert write("autocommit unfenced") == "IllegalStateException HELD"
    assert write("named third") == "written"
    assert -1 in fenced_slots(store, db, resource)
    assert -1 in fenced_slots(store, db, f"shop/{resource}")

    client.revoke(lease.lease_id, immediate=True)
    store.append(db, resource, lease.fencing_token + 1, ALL, "successor")
    assert write("own late") == "Stale LOST"
    assert store.entries(db, resource) == ["first", "second", "third", "successor"]
    assert len(reports_of(client, lease.lease_id)) == 1


@on(*SQL)
def test_a_semaphore_fences_its_own_slot_until_released(store, db, client, resource, holder):
    client.acquire(resource, capacity=2, ttl_seconds=600)
    _, write = holder(2)
    assert write("own first") == "written"
    assert fenced_slots(store, db, resource) == [1]
    assert write("released late") == "LeaseLost RELEASED"
    assert store.entries(db, resource) == ["first"]


@on("postgres")
def test_a_tree_fences_each_file_in_one_spelling(store, db, client, resource, holder):
    lease, write = holder("src")
    assert write("own first ./src//e\u0301.rs src\\b.rs") == "written"
    for files in ["", " docs/a.md", " src/../a", " src/", " srcs/a"]:
        assert write(f"own refused{files}") == "InvalidRequest HELD"
    assert fenced_slots(store, db, f"{resource}/src/b.rs") == [0]

    client.revoke(lease.lease_id, immediate=True)
    store.append(db, f"{resource}/src/\u00e9.rs", lease.fencing_token + 1, 0, "successor")
    assert write("own late src/e\u0301.rs") == "Stale LOST"
    assert store.entries(db, resource) == ["first"]
