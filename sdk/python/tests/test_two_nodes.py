"""Holders that stay up, as processes of their own, on two nodes of one database."""

import os
from contextlib import ExitStack

import pytest
from runner.stall import stalled_row
from support import Node, Worker, until


@pytest.fixture
def second_node(deployment, tmp_path):
    """Another node on the server's database."""
    with Node(deployment, tmp_path / "node.log") as node:
        yield node


@pytest.fixture
def start_worker():
    with ExitStack() as workers:
        yield lambda *args, **options: workers.enter_context(Worker(*args, **options))


def test_followers_on_two_nodes_hear_of_every_leader(client, resource, second_node, start_worker):
    first_url, second_url = os.environ["FENCEPOST_URL"], second_node.url
    followers = [
        start_worker("sync", second_url, resource=resource, observe=True),
        start_worker("asyncio", second_url, resource=resource, observe=True),
        start_worker("sync", first_url, resource=resource, observe=True),
    ]

    def all_hear(**status):
        for follower in followers:
            follower.see("observed", **status)

    def stand(name, kind, url, ttl_seconds):
        options = {"agent_id": name, "metadata": {"address": name}, "ttl_seconds": ttl_seconds}
        return start_worker(kind, url, resource=resource, campaign=True, **options)

    all_hear(agents=[])
    ant = stand("ant", "sync", first_url, ttl_seconds=12)
    tokens = [ant.see("elected")["fencing_token"]]
    all_hear(agents=["ant"], metadata={"address": "ant"})
    bee = stand("bee", "asyncio", second_url, ttl_seconds=15)
    until(lambda: client.status(resource).queued == 1)
    cat = stand("cat", "sync", first_url, ttl_seconds=600)
    until(lambda: client.status(resource).queued == 2)

    ant.process.kill()
    term = bee.see("elected")
    tokens.append(term["fencing_token"])
    all_hear(agents=["bee"], metadata={"address": "bee"})

    client.revoke(term["lease_id"])
    bee.see("deposed")
    tokens.append(cat.see("elected")["fencing_token"])
    all_hear(agents=["cat"], metadata={"address": "cat"})
    until(lambda: [waiter.agent_id for waiter in client.status(resource).waiters] == ["bee"])

    # The address changes while two of the followers have no node.
    second_node.kill()
    cat.tell("publish")
    cat.see("published")
    second_node.start()
    all_hear(agents=["cat"], metadata={"address": "b"})

    cat.tell("finish")
    tokens.append(bee.see("elected")["fencing_token"])
    all_hear(agents=["bee"], metadata={"address": "bee"})
    assert tokens == sorted(set(tokens))


def test_of_hundreds_of_holds_only_the_revoked_and_the_stalled_are_lost(
    client, deployment, resource, second_node, start_worker
):
    nodes = {"sync": os.environ["FENCEPOST_URL"], "asyncio": second_node.url}
    workers = {
        kind: start_worker(kind, url, resource=f"{resource}/{kind}", holds=200, ttl_seconds=15)
        for kind, url in nodes.items()
    }

    def lease_id(kind, index):
        return client.status(f"{resource}/{kind}/{index}").holders[0].lease_id

    with ExitStack() as stalls:
        for kind, worker in workers.items():
            worker.see("holding")
            client.revoke(lease_id(kind, 3))
            stalls.enter_context(stalled_row(deployment["database_url"], lease_id(kind, 7)))
        for worker in workers.values():
            losses = [worker.see("hold_lost") for _ in range(2)]
            reasons = {loss["index"]: loss["reason"] for loss in losses}
            assert reasons == {3: "revoked", 7: "deadline"}
    for worker in workers.values():
        worker.tell("finish")
    for worker in workers.values():
        assert worker.see("outcome")["lost"] == [3, 7]
