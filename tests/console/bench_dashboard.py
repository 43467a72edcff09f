"""Times the dashboard's pages in a project of 100,000 resources. Fails if one takes 200 ms."""

import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Thread

import requests

from servers import Api, Node, eventually, link_in

RESOURCES, BATCH = 100_000, 32
HISTORY, SLOTS, WAITERS = 2_000, 1_000, 100
REQUESTS, LIMIT_MS = 50, 200


def name(number: int) -> str:
    return f"tenants/{number:06}/nightly-invoice-export"


def fill(node: Node, key: str) -> None:
    """Through the API. Every resource stays held, which is the most work for a page."""

    def hold(first: int) -> None:
        names = [name(number) for number in range(first, first + BATCH)]
        reply = Api(node, key).call("POST", "/v1/leases/batch", resources=names, ttl_seconds=86_400)
        assert reply["status"] == "GRANTED", reply
        if first % 10_000 < BATCH:
            print(f"{first:,} resources", file=sys.stderr)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(hold, range(0, RESOURCES, BATCH)))
    api = Api(node, key)
    for _ in range(HISTORY):
        assert api.on(api.acquire("busy"), "DELETE")["status"] == "RELEASED"
    for _ in range(SLOTS):
        assert api.acquire("pool", capacity=SLOTS, ttl_seconds=86_400)["status"] == "GRANTED"
    for number in range(SLOTS):
        terms = {"agent_id": f"agent-{number}", "ttl_seconds": 86_400}
        paths = [f"src/module-{number}/file-{file}.rs" for file in range(3)]
        assert api.acquire("repo", paths=paths, **terms)["status"] == "GRANTED"
    # Every name is expected daily. The last is overdue, and one in a thousand has a failed run.
    # The job `minutely` has a long history, in which every hundredth run failed.
    # Each name has two incidents, and 1,000 keys spend units on each day.
    node.sql(
        "insert into resources (project_id, name, last_token, kept_from)"
        f" select project_id, 'minutely', {RESOURCES}, now() from resources limit 1;"
        "insert into leases (project_id, id, resource, token, run_id, slot, capacity, mode,"
        " ttl_seconds, granted_at, expires_at, ended_at, end_reason, outcome, holds_slot)"
        " select project_id, gen_random_uuid(), name, token, 'run-' || lpad(token::text, 6, '0'),"
        " 0, 1, mode, 1, now(), now(), now(), 'released',"
        " case when token % 100 = 0 or name like '%999/%' then 'failed' else 'completed' end, false"
        f" from resources, generate_series(1, case name when 'minutely' then {RESOURCES} else 2"
        " end) token where name like 'tenants/%' or name = 'minutely';"
        "insert into failures select project_id, resource, run_id, token, ended_at from leases"
        " where outcome = 'failed';"
        "insert into incidents select project_id, resource, token,"
        " incident_position(ended_at, token, id) from leases where ended_at is not null"
        " and resource like 'tenants/%';"
        "insert into usage_breakdown select id, date_trunc('month', now())::date + n % 28,"
        " md5((n / 28)::text)::uuid, 'acquire', 'GRANTED', 'key', n"
        " from projects, generate_series(1, 28000) n where name = 'bench';"
        "insert into progress (project_id, resource, run_id, used_at, completed_token,"
        " completed_at) select project_id, resource, run_id, now(), token, now() from leases"
        " where outcome = 'completed' and resource = 'minutely';"
        "insert into expectations (project_id, resource, every_seconds, set_at, due_at)"
        " select project_id, name, 86400, now(), now() + interval '1 day'"
        f" * (name <> '{name(RESOURCES - 1)}')::integer from resources where name like 'tenants/%'"
    )


def queue_for_paths(node: Node, key: str) -> None:
    """Each waiter asks again when its wait is over, until the node stops."""

    def wait(number: int) -> None:
        terms = {"agent_id": f"waiter-{number}", "paths": [f"src/module-{number}"]}
        with suppress(requests.RequestException):
            while True:
                Api(node, key).acquire("repo", wait_seconds=60, **terms)

    for number in range(WAITERS):
        Thread(target=wait, args=[number], daemon=True).start()
    status = "/v1/resources/repo/status"
    eventually("they wait", lambda: Api(node, key).call("GET", status)["queued"] == WAITERS)


def sign_in(node: Node) -> requests.Session:
    browser, link = requests.Session(), link_in(node.admin("login-link")["url"])
    form = dict(re.findall(r'name="(\w*token)" value="(\w+)"', browser.get(link).text))
    browser.post(f"{node.url}/confirm", form).raise_for_status()
    return browser


def measure(node: Node) -> float:
    project = node.admin("project", "create", "bench")
    fill(node, project["api_key"])
    queue_for_paths(node, project["api_key"])
    runs = "/resource/runs?resource=minutely"
    browser, slowest = sign_in(node), 0.0
    print("| Page | Median ms | Slowest ms |\n|---|---|---|")
    for title, path, shows in [
        ("first page", "", name(0)),
        ("last page", f"?cursor={name(RESOURCES - 51).encode().hex()}", name(RESOURCES - 1)),
        ("search that matches every name", "?search=invoice", name(49)),
        ("search that matches the last name", "?search=099999", name(RESOURCES - 1)),
        ("search that matches none", "?search=absent", "Nothing matches"),
        ("the same among held resources", "?search=absent&view=held", "Nothing matches"),
        ("the same in another alphabet", "?search=отчёт", "Nothing matches"),
        ("needs attention, with 100 such jobs", "?view=attention", name(999)),
        ("the same, searching for the last", "?view=attention&search=099999", name(RESOURCES - 1)),
        (f"a job with {RESOURCES:,} runs", "/resource?resource=minutely", "100+ failed runs"),
        ("its runs", runs, "run-100000"),
        ("its failed runs", f"{runs}&view=failed", "run-099900"),
        ("a search for its oldest run", f"{runs}&search=run-000001", "run-000001"),
        (
            f"a tree with {SLOTS:,} holders and {WAITERS} waiters",
            "/resource?resource=repo",
            "waits for",
        ),
        ("a file, in any tree", "/paths?path=src/module-7/file-1.rs", "waiter-7"),
        ("a folder that all of them are in", "/paths?path=src&resource=repo", "waiter-7"),
        ("overdue, where only the last is", "?view=overdue", name(RESOURCES - 1)),
        (f"a resource with {HISTORY:,} past leases", "/resource?resource=busy", "Older"),
        (f"a semaphore with {SLOTS:,} holders", "/resource?resource=pool", f"of {SLOTS} slots"),
        (f"incidents, of {2 * RESOURCES:,}", "/incidents", "tenants/"),
        ("those of a prefix that all have", "/incidents?prefix=tenants/", "tenants/"),
        ("those of one name", f"/incidents?prefix={name(7)}", name(7)),
        ("usage, with 1,000 keys a day", "/usage", "Where the units went"),
    ]:
        times_ms = []
        for _ in range(REQUESTS):
            began = time.perf_counter()
            page = browser.get(f"{node.url}/console/projects/{project['project_id']}{path}")
            times_ms.append((time.perf_counter() - began) * 1000)
            assert page.status_code == 200 and shows in page.text, (title, page.status_code)
        print(f"| {title} | {statistics.median(times_ms):.0f} | {max(times_ms):.0f} |", flush=True)
        slowest = max(slowest, *times_ms)
    return slowest


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        node = Node(Path(folder))
        node.start()
        try:
            slowest = measure(node)
        finally:
            node.stop()
    if slowest >= LIMIT_MS:
        sys.exit(f"a page took {slowest:.0f} ms")


if __name__ == "__main__":
    main()
