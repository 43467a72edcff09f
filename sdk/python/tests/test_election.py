"""Leaders and their followers."""

import asyncio
import math

import fencepost
import pytest
from support import documented, sleep_the_machine, until


def test_the_documented_leader_and_follower(client):
    class Stop(Exception):
        pass

    heard = []

    def connect(address):
        heard.append(address)
        raise Stop

    def serve(lease):
        with pytest.raises(Stop):
            documented("docs/sdks.md", "python-follower", client=client, connect=connect)
        if len(heard) == 2:
            raise Stop
        client.revoke(lease.lease_id)
        lease.save_checkpoint("finds the loss")

    with pytest.raises(Stop):
        documented("docs/sdks.md", "python-leader", client=client, serve=serve, address="here")
    assert heard == ["here", "here"]
    assert [lease.status for lease in client.history("leader").leases] == ["RELEASED", "REVOKED"]


def test_leaving_an_asyncio_campaign_releases_before_the_client_closes(client, resource):
    async def main():
        async with fencepost.AsyncClient() as other:
            async for _ in other.campaign(resource):
                break
        return client.status(resource).status

    assert asyncio.run(main()) == "AVAILABLE"


def test_closing_a_client_does_not_release_a_term_at_work(client, resource):
    async def main():
        other = fencepost.AsyncClient()
        terms = other.campaign(resource)
        await anext(terms)
        await other.aclose()
        assert client.status(resource).status == "BUSY"
        with pytest.raises(RuntimeError, match="closed"):
            await terms.aclose()

    asyncio.run(main())


def test_until_lost_cancels_the_term_and_not_the_campaign(resource, monkeypatch):
    async def main():
        tokens = []
        async with fencepost.AsyncClient() as client:
            async for lease in client.campaign(resource):
                tokens.append(lease.fencing_token)
                if len(tokens) == 2:
                    return tokens, asyncio.current_task().cancelling()
                async with lease.until_lost():
                    sleep_the_machine(monkeypatch, 49)
                    await asyncio.sleep(60)
                    pytest.fail("the work outlived its term")
        return None

    (first, second), cancelling = asyncio.run(main())
    assert (first < second, cancelling) == (True, 0)


def test_until_lost_does_not_hide_the_loss_of_another_lease(client, resource):
    with pytest.raises(fencepost.LeaseLost), client.hold(resource) as lease, lease.until_lost():
        raise fencepost.LeaseLost("another")


def test_a_publish_that_finds_the_lease_revoked_is_a_loss(client, resource):
    losses = []
    with (
        pytest.raises(fencepost.LeaseLost),
        client.hold(resource, wait_seconds=math.inf, on_lost=losses.append) as lease,
    ):
        with pytest.raises(fencepost.InvalidRequest):
            lease.publish({"address": "x" * 2000})
        assert lease.safe
        client.revoke(lease.lease_id)
        with pytest.raises(fencepost.LeaseLost):
            lease.publish({"address": "late"})
        until(lambda: losses)
    assert [loss.reason for loss in losses] == ["revoked"]


def test_a_version_changes_with_the_metadata_and_not_with_a_renewal(either, resource):
    grant = either.acquire(resource)
    version = either.status(resource).version
    either.renew(grant.lease_id)
    assert either.wait(resource, timeout_seconds=1, changed_since=version).timed_out
    either.renew(grant.lease_id, metadata={"address": "b"})
    changed = either.wait(resource, changed_since=version)
    assert (changed.timed_out, changed.holders[0].metadata) == (False, {"address": "b"})


def test_what_a_revoke_left_blocking_is_shown_and_can_be_freed(either, resource):
    either.revoke(either.acquire(resource, agent_id="a", ttl_seconds=600).lease_id)
    with pytest.raises(fencepost.Denied) as denied:
        either.acquire(resource)
    (blocked,) = either.status(resource).blocked
    assert blocked.agent_id == denied.value.blocked[0].agent_id == "a"
    either.revoke(blocked.lease_id, immediate=True)
    assert either.status(resource).status == "AVAILABLE"


def test_an_observer_with_a_wrong_key_does_not_try_for_ever(resource):
    with fencepost.Client(api_key="fp_wrong") as client, pytest.raises(fencepost.Unauthorized):
        next(client.observe(resource))
