"""Batches with a count, `hold_any` and `hold_all`."""

import asyncio
import json
import math
from concurrent.futures import ThreadPoolExecutor

import fencepost
import httpx
import pytest
from support import PATIENCE_SECONDS, documented, until


@pytest.fixture
def names(resource):
    return [f"{resource}/{letter}" for letter in "abc"]


@pytest.fixture
def intercept(monkeypatch):
    """Passes each request of a blocking client to `handle`, with a function that sends it on."""
    send = httpx.Client.send
    return lambda handle: monkeypatch.setattr(
        httpx.Client, "send", lambda self, request: handle(request, lambda: send(self, request))
    )


def held_names(group):
    return [lease.resource for lease in group.leases]


def endings(client, names):
    lasts = [client.status(name).last for name in names]
    return [last and (last.reason, last.outcome) for last in lasts]


def test_each_task_is_completed_or_exhausted(client, names):
    terms = {"once": True, "run_id": "monday", "max_attempts": 1}
    with pytest.raises(KeyError), client.hold_any(names, **terms):
        raise KeyError
    with client.hold_any(names, 3, **terms) as group:
        assert held_names(group) == names[1:]
        for lease in group.leases:
            lease.result = lease.resource
    assert [client.progress(n, run_id="monday").completion.result for n in names[1:]] == names[1:]
    with pytest.raises(fencepost.Completed) as done, client.hold_any(names, **terms):
        pytest.fail("the work started")
    assert (done.value.exhausted, done.value.receipt) == (names[:1], None)


def test_the_documented_loop_does_each_task_once(client, names):
    done = []
    defined = {"client": client, "fencepost": fencepost, "tasks": names, "process": done.append}
    documented("docs/sdks.md", "python-tasks", **defined)
    assert [lease.resource for lease in done] == names


def test_a_denied_batch_is_repeated_with_growing_pauses(client, names, intercept, monkeypatch):
    rival = client.acquire(names[0], ttl_seconds=600)
    ids, pauses = [], []

    def note(request, send):
        if request.url.path.endswith("/batch"):
            ids.append(json.loads(request.content)["request_id"])
        return send()

    def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 6:
            client.release(rival.lease_id)

    intercept(note)
    monkeypatch.setattr(client._http, "sleep", sleep)
    with client.hold_any(names, 3, wait_seconds=math.inf) as group:
        assert held_names(group) == names
    assert (len(ids), len(set(ids))) == (7, 1)
    for pause, most in zip(pauses, [0.5, 1, 2, 4, 8, 8], strict=True):
        assert most / 2 <= pause <= most


@pytest.mark.parametrize("answered", [[], [0, 1, 2], [1, 0], [0, 0], [3]])
def test_a_reply_about_other_names_is_refused(client, names, intercept, monkeypatch, answered):
    def alter(_, send):
        body = send().json()
        leases = [body["leases"][0] | {"resource": [*names, "other"][at]} for at in answered]
        return httpx.Response(200, json=body | {"leases": leases})

    intercept(alter)
    monkeypatch.setattr("fencepost._request.TRANSIENT_ERRORS", ())
    with pytest.raises(fencepost.UnexpectedReply, match="up to 2 of the names"):
        client.acquire_batch(names, count=2)


def test_checkpoints_that_were_left_out_are_read_first(client, resource, intercept):
    names, data = [f"{resource}/{number}" for number in range(9)], "x" * 32_000
    with client.hold_any(names, 9, run_id="monday") as group:
        for lease in group.leases:
            lease.save_checkpoint(data)
    with client.hold_any(names, 9, run_id="monday") as group:
        assert [lease.checkpoint.data for lease in group.leases] == [data] * 9

    refusal = httpx.Response(403, json={"status": "FORBIDDEN", "message": "no"})
    intercept(lambda request, send: refusal if "/progress" in request.url.path else send())
    with (
        pytest.raises(fencepost.Forbidden),
        client.hold_any(names, 9, run_id="monday", min_hold_seconds=600),
    ):
        pytest.fail("the work started")
    assert {client.status(name).status for name in names} == {"AVAILABLE"}
    assert endings(client, names) == [("released", None)] * 9


def test_after_a_loss_no_lease_is_completed(client, names):
    losses = []
    with (
        pytest.raises(fencepost.LeaseLost),
        client.hold_any(names, 3, once=True, on_lost=losses.append) as group,
    ):
        client.revoke(group.leases[1].lease_id)
        with pytest.raises(fencepost.LeaseLost):
            group.leases[1].save_checkpoint(1)
        assert group.lost.wait(PATIENCE_SECONDS) and not group.safe
        with pytest.raises(fencepost.LeaseLost):
            group.wait_until_safe()
    assert [loss.reason for loss in losses] == ["revoked"]
    failed = ("released", "failed")
    assert endings(client, names) == [failed, ("revoked", None), failed]


def test_nor_after_one_that_a_release_finds(client, names):
    with pytest.raises(fencepost.LeaseLost), client.hold_any(names, 2, once=True) as group:
        client.revoke(group.leases[0].lease_id)
    assert endings(client, names) == [("revoked", None), ("released", "failed"), None]


def test_every_release_is_tried(client, names):
    with pytest.raises(fencepost.InvalidRequest), client.hold_any(names, 3, once=True) as group:
        group.leases[0].result = {"a set"}
    assert endings(client, names) == [("released", "completed")] * 3


def test_all_are_taken_in_one_batch_or_in_byte_order(client, resource, intercept):
    names, asked = [f"{resource}/{end}" for end in ("\U0001f600", "a", "\uff5e")], []

    def note(request, send):
        body = json.loads(request.content or "{}")
        asked.extend(body[field] for field in ("resource", "resources") if field in body)
        return send()

    intercept(note)
    for terms in ({}, {"wait_seconds": 60}, {"mode": "shared"}):
        with client.hold_all(names, **terms) as group:
            assert held_names(group) == names
    assert asked == [names, *[names[1], names[2], names[0]] * 2]


@pytest.mark.parametrize("names", [[], ["a", "a"], list(map(str, range(33)))])
def test_all_takes_1_to_32_different_names(client, names):
    with pytest.raises(fencepost.InvalidRequest) as invalid, client.hold_all(names, wait_seconds=1):
        pytest.fail("the work started")
    assert invalid.value.field == "resources"


def lose_lease(client, name):
    """Revokes the client's one lease, and waits for a renewal to find that out."""
    [holder] = client.status(name).holders
    client.revoke(holder.lease_id, immediate=True)
    [scheduler] = client._schedulers.values()
    until(lambda: not any(each.holding.tenure.running for each in scheduler._leases))
    return holder


def test_with_no_wait_left_all_fails_with_an_earlier_loss(client, names, intercept):
    def lose_the_first(request, send):
        if json.loads(request.content or "{}").get("resource") == names[1]:
            lose_lease(client, names[0])
        return send()

    intercept(lose_the_first)
    with (
        pytest.raises(fencepost.LeaseLost),
        client.hold_all(names, ttl_seconds=3, mode="shared"),
    ):
        pytest.fail("the work started")
    assert endings(client, names)[1:] == [("released", None), None]


def test_all_starts_again_if_an_earlier_lease_was_lost(client, names):
    rival = client.acquire(names[1])

    def work():
        with client.hold_all(names[:2], ttl_seconds=3, wait_seconds=math.inf) as group:
            return group.leases[0].fencing_token

    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        until(lambda: client.status(names[1]).queued)
        first = lose_lease(client, names[0])
        client.release(rival.lease_id)
        assert working.result() > first.fencing_token


def test_a_cancelled_task_gives_back_what_it_has(client, names):
    client.acquire(names[1])

    async def main():
        async with fencepost.AsyncClient() as awaited:

            @awaited.hold_all(names, wait_seconds=math.inf, min_hold_seconds=600)
            async def work():
                pytest.fail("the work started")

            task = asyncio.create_task(work())
            await asyncio.to_thread(until, lambda: client.status(names[1]).queued)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    asyncio.run(main())
    assert endings(client, names) == [("released", None), None, None]
    assert client.status(names[0]).status == "AVAILABLE"
