"""Attempts, progress and incidents."""

import asyncio

import fencepost
import httpx
import pytest


def test_progress_follows_a_run_until_it_is_exhausted(either, resource):
    terms = {"run_id": "monday", "unless_completed": True, "max_attempts": 1}
    grant = either.acquire(resource, **terms)
    assert grant.attempt == either.get_lease(grant.lease_id).attempt == 1
    either.checkpoint(grant.lease_id, {"page": 2})
    either.release(grant.lease_id, outcome="failed")
    with pytest.raises(fencepost.Exhausted) as exhausted:
        either.acquire(resource, **terms)
    assert exhausted.value.attempts == 1

    status = either.status(resource, run_id="monday")
    progress = either.progress(resource, run_id="monday")
    assert (
        (status.attempts, status.exhausted) == (progress.attempts, progress.exhausted) == (1, True)
    )
    assert (progress.checkpoint.data, progress.completion) == ({"page": 2}, None)
    assert either.progress(resource).attempts == 0

    second = either.acquire(resource, **terms | {"max_attempts": 2})
    either.release(second.lease_id, outcome="completed", result=7)
    assert either.progress(resource, run_id="monday").completion.result == 7


def test_a_decorated_job_runs_at_most_max_attempts_times(client, resource):
    @client.hold(resource, once=True, max_attempts=2, wait_seconds=float("inf"))
    def job():
        raise KeyError

    for kind in (KeyError, KeyError, fencepost.Exhausted):
        with pytest.raises(kind):
            job()


def test_so_does_an_async_one(resource):
    async def main():
        async with fencepost.AsyncClient() as client:

            @client.hold(resource, once=True, max_attempts=2, wait_seconds=float("inf"))
            async def job():
                raise KeyError

            for kind in (KeyError, KeyError, fencepost.Exhausted):
                with pytest.raises(kind):
                    await job()

    asyncio.run(main())


def test_max_attempts_needs_work_that_can_be_completed(client, resource):
    with pytest.raises(fencepost.InvalidRequest) as plain:
        client.acquire(resource, max_attempts=1)
    with (
        pytest.raises(fencepost.InvalidRequest, match="once or once_per") as held,
        client.hold(resource, max_attempts=1),
    ):
        pytest.fail("the work started")
    assert plain.value.field == held.value.field == "max_attempts"
    with client.hold(resource, once_per="month", max_attempts=1) as lease:
        assert lease.attempt == 1


def test_incidents_come_newest_first(either, resource):
    failed, fine, revoked = (either.acquire(f"{resource}/{name}") for name in "abc")
    either.release(failed.lease_id, outcome="failed")
    either.release(fine.lease_id)
    either.revoke(revoked.lease_id, immediate=True)
    first = either.incidents(prefix=resource, limit=1)
    rest = either.incidents(prefix=resource, cursor=first.next_cursor)
    assert [lease.resource for lease in first.leases] == [revoked.resource]
    assert [lease.resource for lease in rest.leases] == [failed.resource]


@pytest.mark.parametrize("call", ["incidents", "list_leases", "list_resources"])
def test_a_list_that_lost_its_prefix_on_the_way_is_refused(client, resource, monkeypatch, call):
    send = httpx.Client.send

    def without_prefix(self, request):
        request.url = request.url.copy_remove_param("prefix")
        return send(self, request)

    client.revoke(client.acquire(resource).lease_id, immediate=True)
    client.acquire(resource)
    monkeypatch.setattr(httpx.Client, "send", without_prefix)
    # It would otherwise be retried for the whole timeout.
    monkeypatch.setattr("fencepost._request.TRANSIENT_ERRORS", ())
    with pytest.raises(fencepost.UnexpectedReply, match="not under 'elsewhere/'"):
        getattr(client, call)(prefix="elsewhere/", limit=1)
