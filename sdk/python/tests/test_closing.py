"""Closing a client ends its calls."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import fencepost
import pytest
from support import PATIENCE_SECONDS, until


def assert_nothing_is_granted(client, resource, holder):
    until(lambda: client.status(resource).queued == 0)
    client.release(holder.lease_id)
    assert len(client.history(resource).leases) == 1


def test_a_queued_acquire_of_another_thread_ends(client, resource):
    holder, closing = client.acquire(resource, ttl_seconds=600), fencepost.Client()
    closing.status(resource)  # So that the acquire finds a connection open.
    with ThreadPoolExecutor() as pool:
        queued = pool.submit(closing.acquire, resource, wait_seconds=600)
        until(lambda: client.status(resource).queued == 1)
        closing.close()
        # Less than the 55 s after which the call would end by itself.
        with pytest.raises(RuntimeError, match="closed"):
            queued.result(PATIENCE_SECONDS / 2)
    assert_nothing_is_granted(client, resource, holder)


def test_a_queued_acquire_of_another_task_ends(client, resource):
    holder = client.acquire(resource, ttl_seconds=600)

    async def close_under_it():
        closing = fencepost.AsyncClient()
        queued = asyncio.create_task(closing.acquire(resource, wait_seconds=600))
        await asyncio.to_thread(until, lambda: client.status(resource).queued == 1)
        await closing.aclose()
        with pytest.raises(RuntimeError, match="closed"):
            await asyncio.wait_for(queued, PATIENCE_SECONDS / 2)

    asyncio.run(close_under_it())
    assert_nothing_is_granted(client, resource, holder)
