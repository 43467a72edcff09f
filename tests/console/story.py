"""Workers that give the dashboard something to show. The node's clock must be frozen."""

from typing import Any

from servers import Api, Node

RESOURCE = "billing/nightly-export"


def play_takeover(node: Node, api: Api) -> Any:
    """A holder freezes, another takes over, and the first wakes. Returns the live lease."""

    def work(agent: str, pages: range) -> Any:
        lease = api.acquire(RESOURCE, agent_id=agent, ttl_seconds=30, metadata={"zone": "eu-1"})
        for page in pages:
            save(lease, page)
        return lease

    def save(lease: Any, page: int) -> None:
        node.step_clock(10)
        api.on(lease, "POST", "renew")
        node.step_clock(3)
        api.on(lease, "PUT", "checkpoint", data={"page": page}, sequence=page)

    api.on(work("worker-1", range(1, 4)), "DELETE")
    node.step_clock(2)
    frozen = work("worker-2", range(4, 6))
    node.step_clock(27 + 7)
    successor = work("worker-3", range(6, 7))
    node.step_clock(2)
    assert api.on(frozen, "PUT", "checkpoint", data={"page": 6})["status"] == "STALE"
    node.step_clock(4)
    assert api.on(frozen, "POST", "renew")["status"] == "EXPIRED"
    save(successor, 7)
    node.step_clock(4)
    return successor


def play_pool(node: Node, api: Api) -> None:
    """Agents come and go in three slots."""
    holders: list[Any] = []
    for number in range(1, 9):
        if number > 3:
            outcome = {"outcome": "failed"} if number == 6 else {}
            api.on(holders.pop(number % 2), "DELETE", "", **outcome)
            node.step_clock(1)
        holders.append(
            api.acquire("gpu-pool", agent_id=f"agent-{number}", capacity=3, ttl_seconds=180)
        )
        node.step_clock(15 + 4 * number)
        for holder in holders:
            api.on(holder, "POST", "renew")
