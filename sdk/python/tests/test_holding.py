"""What is particular to Python's holders. The shared scenarios cover the rest."""

import asyncio
import re
import threading
import time

import fencepost
import httpx
import pytest
from support import documented, sleep_the_machine


def test_a_lease_is_lost_the_moment_that_the_machine_wakes(client, resource, monkeypatch):
    losses = []
    with (
        pytest.raises(fencepost.LeaseLost) as raised,
        client.hold(resource, once=True, on_lost=losses.append) as lease,
    ):
        sleep_the_machine(monkeypatch, 49)
        assert not lease.safe
        assert lease.lost.wait(30)
        lease.save_checkpoint("saved in the margin")
    assert [loss.reason for loss in losses] == [raised.value.reason] == ["deadline"]
    assert client.acquire(resource, unless_completed=True).checkpoint.data == "saved in the margin"


def test_on_lost_finishes_before_the_release(client, resource, monkeypatch):
    statuses = []

    def stop_slowly(_):
        time.sleep(0.3)
        statuses.append(client.get_lease(lease.lease_id).status)

    with pytest.raises(fencepost.LeaseLost), client.hold(resource, on_lost=stop_slowly) as lease:
        sleep_the_machine(monkeypatch, 49)
        lease.wait_until_safe()
    assert statuses == ["ACTIVE"]


def test_a_slow_grant_that_was_revoked_on_its_way_frees_its_slot(client, resource, monkeypatch):
    send = httpx.Client.send

    def revoke_on_the_way(self, request):
        monkeypatch.undo()
        reply = send(self, request)
        client.revoke(reply.json()["lease_id"])
        sleep_the_machine(monkeypatch, 30)
        return reply

    monkeypatch.setattr(httpx.Client, "send", revoke_on_the_way)
    with pytest.raises(fencepost.LeaseLost) as lost, client.hold(resource):
        pytest.fail("the work started")
    assert lost.value.reason == "revoked"
    assert client.status(resource).status == "AVAILABLE"


def test_a_lease_kept_past_its_block_is_not_safe(client, resource):
    with client.hold(resource) as lease:
        assert lease.safe
    assert (lease.state, lease.lost.is_set()) == ("released", False)
    assert not [thread for thread in threading.enumerate() if thread.name == "fencepost-watch"]
    with pytest.raises(fencepost.LeaseLost):
        lease.wait_until_safe()


@pytest.mark.parametrize(
    ("result", "error"),
    [(object(), TypeError), ("x" * 40_000, fencepost.InvalidRequest)],
    ids=["not JSON", "too large"],
)
def test_a_bad_result_does_not_make_the_job_run_again(client, resource, result, error):
    with pytest.raises(error), client.hold(resource, once=True) as lease:
        lease.result = result
    with pytest.raises(fencepost.Completed), client.hold(resource, once=True):
        pytest.fail("the work ran twice")


def test_a_refused_checkpoint_does_not_cost_the_lease(client, resource):
    with client.hold(resource) as lease:
        with pytest.raises(fencepost.InvalidRequest):
            lease.save_checkpoint("x" * 40_000)
        lease.save_checkpoint("small")


def test_a_cap_shorter_than_the_margin_never_starts_the_work(client, resource):
    client.set_policy(resource, max_hold_seconds=60)
    with (
        pytest.raises(fencepost.LeaseLost, match="max_hold_seconds"),
        client.hold(resource, ttl_seconds=600),
    ):
        pytest.fail("the work started")
    assert client.status(resource).status == "AVAILABLE"


@pytest.mark.parametrize(
    "timing", [{"ttl_seconds": 0}, {"margin_seconds": 0}, {"margin_seconds": 31}]
)
def test_timings_that_cannot_work_are_refused(client, resource, timing):
    with pytest.raises(fencepost.InvalidRequest) as invalid, client.hold(resource, **timing):
        pytest.fail("the work started")
    assert [invalid.value.field] == list(timing)


@pytest.mark.parametrize("cancel_on_loss", [True, False])
def test_a_loss_cancels_the_block_and_not_the_task(resource, monkeypatch, cancel_on_loss):
    async def main():
        ran_on = False
        async with fencepost.AsyncClient() as client:
            with pytest.raises(fencepost.LeaseLost):
                async with client.hold(resource, cancel_on_loss=cancel_on_loss) as lease:
                    sleep_the_machine(monkeypatch, 49)
                    await lease.lost.wait()
                    await asyncio.sleep(0.05)
                    ran_on = True
        return ran_on, asyncio.current_task().cancelling()

    assert asyncio.run(main()) == (not cancel_on_loss, 0)


def test_the_callers_own_timeout_is_not_taken_for_a_loss(resource):
    async def main():
        async with fencepost.AsyncClient() as client:
            with pytest.raises(TimeoutError):
                async with client.hold(resource), asyncio.timeout(0):
                    await asyncio.sleep(30)
            return (await client.status(resource)).status

    assert asyncio.run(main()) == "AVAILABLE"


@pytest.mark.parametrize(
    ("page", "name"),
    [
        ("sdk/python/README.md", "python-readme"),
        ("sdk/python/README.md", "python-readme-asyncio"),
        ("docs/sdks.md", "python"),
    ],
)
def test_the_documented_programs(page, name, capsys):
    documented(page, name)
    assert re.search(r"with token \d{16}", capsys.readouterr().out)


def test_the_documented_verify(client, resource):
    send_if_current = documented("docs/unfenced-effects.md", "verify")["send_if_current"]
    sent = []
    with client.hold(resource) as lease:
        send_if_current(client, lease, lambda: sent.append("in time"))
    with pytest.raises(fencepost.Stale):
        send_if_current(client, lease, lambda: sent.append("late"))
    assert sent == ["in time"]
