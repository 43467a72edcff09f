"""Freezes, cancels, priorities, supersede numbers and minimum holds."""

import math
from concurrent.futures import ThreadPoolExecutor

import fencepost
import httpx
import pytest
from support import until


def test_a_frozen_name_is_denied_until_it_is_unfrozen(either, resource):
    frozen = either.freeze(resource, "incident").frozen
    assert (frozen.reason, frozen.by.kind) == ("incident", "key")
    with pytest.raises(fencepost.Denied) as denied:
        either.acquire(resource)
    assert denied.value.frozen == either.status(resource).frozen == frozen
    assert [either.unfreeze(resource).was_frozen for _ in range(2)] == [True, False]
    assert either.acquire(resource).resource == resource


def test_a_cancel_ends_a_campaign(client, resource):
    client.freeze(resource)
    terms = client.campaign(resource, priority=-3, supersede=0, metadata={"build": 0})
    with ThreadPoolExecutor() as pool:
        standing = pool.submit(next, terms)
        until(lambda: client.status(resource).waiters)
        [waiter] = client.status(resource).waiters
        assert client.cancel(resource, waiter.waiter_id, "not today").waiter_id == waiter.waiter_id
        with pytest.raises(fencepost.Cancelled) as cancelled:
            standing.result()
    assert (waiter.priority, waiter.supersede, waiter.metadata) == (-3, 0, {"build": 0})
    assert cancelled.value.cancel_reason == "not today"


@pytest.mark.parametrize("call", [("unfreeze",), ("cancel", "a-waiter")])
def test_an_unknown_outcome_is_not_retried(client, resource, monkeypatch, call):
    sent = []

    def cut_off(_, request):
        sent.append(request)
        raise httpx.ReadError("cut off")

    monkeypatch.setattr(httpx.Client, "send", cut_off)
    with pytest.raises(fencepost.OutcomeUnknown):
        getattr(client, call[0])(resource, *call[1:])
    assert len(sent) == 1


def test_zero_is_a_supersede_number(either, resource):
    highest = 2**53 - 1
    either.release(either.acquire(resource, supersede=highest).lease_id)
    with pytest.raises(fencepost.Superseded) as superseded:
        either.acquire(resource, supersede=0, wait_seconds=math.inf)
    assert superseded.value.superseded_by == either.status(resource).supersede == highest
    assert either.acquire(resource).resource == resource


def test_a_release_says_when_its_minimum_hold_ends(either, resource):
    release = either.release(either.acquire(resource).lease_id, min_hold_seconds=600)
    assert [slot.available_at for slot in either.status(resource).blocked] == [release.available_at]


@pytest.mark.parametrize("seconds", [-1, 86_401, 1.5, math.nan, True, "5"])
def test_a_bad_minimum_hold_acquires_nothing(client, resource, seconds):
    with (
        pytest.raises(fencepost.InvalidRequest) as invalid,
        client.hold(resource, min_hold_seconds=seconds),
    ):
        pytest.fail("the work started")
    assert invalid.value.field == "min_hold_seconds"
    assert client.history(resource).leases == []
