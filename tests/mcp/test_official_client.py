"""Every tool, and the examples in docs/mcp.md, through the official Python client."""

import json
import re
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from conftest import MANUAL, call, example, until_queued

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def connect(url, headers, mode="auto", **options):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=70, trust_env=False, **options) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.fixture(params=["http auto", "http legacy", "stdio auto", "stdio legacy"])
async def agent(server, request):
    """With the current protocol, and with the older one that starts with a handshake."""
    transport, mode = request.param.split()
    if transport == "http":
        headers = {"Authorization": f"Bearer {server.key}"}
        session = connect(f"{server.url}/mcp", headers, mode)
    else:
        session = Client(server.stdio("local"), mode=mode)
    async with session as client:
        yield client


async def test_the_tools_are_those_in_the_manual(agent):
    assert "claim_acquire" in agent.instructions
    tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
    rows = re.findall(r"^\| `(claim_\w+)` \|(.*?)\|(.*?)\|(.*?)\|$", MANUAL, re.MULTILINE)
    assert {row[0] for row in rows} == set(tools)
    for name, *cells in rows:
        needs, takes, outcomes = (set(re.findall(r"`(\w+)`", cell)) for cell in cells)
        schema = tools[name].input_schema
        assert set(schema["required"]) == needs
        assert set(schema["properties"]) - {"request_id", "process_session_id"} == needs | takes
        assert all(outcome in tools[name].description for outcome in outcomes)


async def test_a_successor_resumes_and_the_first_holder_is_told_to_stop(agent, resource):
    first = await call(agent, "acquire", "GRANTED", resource=resource, ttl_seconds=600)
    lease = {"lease_id": first["lease_id"]}
    token = {"resource": resource, "fencing_token": first["fencing_token"]}
    denied = await call(agent, "acquire", "DENIED", is_error=True, resource=resource)
    busy = await call(agent, "wait", "BUSY", resource=resource, timeout_seconds=1)
    assert busy["timed_out"]
    assert denied["holders"][0]["fencing_token"] == first["fencing_token"]

    await call(agent, "renew", "RENEWED", **lease)
    await call(agent, "verify", "CURRENT", **token)
    await call(agent, "checkpoint", "SAVED", data={"row": 7}, **lease)
    await call(agent, "release", "RELEASED", outcome="failed", **lease)

    second = await call(agent, "acquire", "GRANTED", resource=resource)
    assert second["checkpoint"]["data"] == {"row": 7}
    assert int(second["fencing_token"]) > int(first["fencing_token"])
    await call(agent, "renew", "EXPIRED", is_error=True, **lease)
    await call(agent, "verify", "STALE", is_error=True, **token)

    await call(agent, "drop_checkpoint", "STALE", is_error=True, **lease)
    await call(agent, "drop_checkpoint", "CLEARED", lease_id=second["lease_id"])
    assert (await call(agent, "status", "BUSY", resource=resource))["checkpoint"] is None

    await call(agent, "release", "RELEASED", lease_id=second["lease_id"], outcome="completed")
    once = {"resource": resource, "unless_completed": True}
    await call(agent, "acquire", "COMPLETED", is_error=True, **once)


async def test_paths_are_held_shared_listed_and_verified(agent, resource):
    tree = {"resource": resource}
    writer = await call(agent, "acquire", "GRANTED", paths=["./src/**"], agent_id="w", **tree)
    assert writer["paths"] == ["src"]
    for _ in range(2):
        reader = await call(agent, "acquire", "GRANTED", paths=["docs"], mode="shared", **tree)
    await call(agent, "acquire", "DENIED", is_error=True, paths=["src/a.rs"], **tree)
    bad = await call(agent, "acquire", "INVALID_REQUEST", is_error=True, paths=["../a"], **tree)
    assert bad["field"] == "paths"

    async def in_the_way(**arguments):
        conflicts = await call(agent, "conflicts", None, paths=["src/a", "docs/b"], **arguments)
        return sorted(holder["paths"][0] for holder in conflicts["holders"])

    assert await in_the_way(**tree) == ["docs", "docs", "src"]
    assert await in_the_way(mode="shared", **tree) == ["src"]
    assert await in_the_way(except_agent_id="w", **tree) == ["docs", "docs"]

    first = await call(agent, "list", None, prefix=resource, limit=2)
    rest = await call(agent, "list", None, prefix=resource, cursor=first["next_cursor"])
    modes = sorted(lease["mode"] for lease in first["leases"] + rest["leases"])
    assert modes == ["exclusive", "shared", "shared"]
    assert len((await call(agent, "list", None, prefix=resource, agent_id="w"))["leases"]) == 1

    token = {"fencing_token": writer["fencing_token"], **tree}
    await call(agent, "verify", "CURRENT", paths=["src/a.rs"], **token)
    await call(agent, "verify", "STALE", is_error=True, paths=["src2"], **token)
    token = {"fencing_token": reader["fencing_token"], **tree}
    await call(agent, "verify", "STALE", is_error=True, paths=["docs"], **token)


async def test_new_metadata_ends_a_wait_for_a_change(agent, resource):
    lease = await call(agent, "acquire", "GRANTED", resource=resource, ttl_seconds=600)
    version = (await call(agent, "status", "BUSY", resource=resource))["version"]
    await call(agent, "renew", "RENEWED", lease_id=lease["lease_id"], metadata={"step": 2})
    changed = await call(agent, "wait", "BUSY", resource=resource, changed_since=version)
    assert (changed["timed_out"], changed["holders"][0]["metadata"]) == (False, {"step": 2})


async def test_completion_belongs_to_a_run(agent, resource):
    monday = {"resource": resource, "run_id": "monday"}
    lease = await call(agent, "acquire", "GRANTED", **monday)
    await call(agent, "release", "RELEASED", lease_id=lease["lease_id"], outcome="completed")
    await call(agent, "acquire", "COMPLETED", is_error=True, unless_completed=True, **monday)
    assert (await call(agent, "status", "AVAILABLE", **monday))["completed_at"]
    tuesday = {"resource": resource, "run_id": "tuesday"}
    await call(agent, "acquire", "GRANTED", unless_completed=True, **tuesday)


async def test_the_next_task_is_resumed_until_none_is_left(agent, resource):
    first, second = f"{resource}/1", f"{resource}/2"
    tasks = {"resources": [first, second], "unless_completed": True, "max_attempts": 2}

    async def attempt(expected, outcome):
        task = await call(agent, "acquire_any", "GRANTED", **tasks)
        assert task["resource"] == expected
        await call(agent, "checkpoint", "SAVED", lease_id=task["lease_id"], data=task["attempt"])
        await call(agent, "release", "RELEASED", lease_id=task["lease_id"], outcome=outcome)
        return task

    await attempt(first, "failed")
    await attempt(second, "completed")
    assert (await attempt(first, "failed"))["checkpoint"]["data"] == 1
    done = await call(agent, "acquire_any", "COMPLETED", is_error=True, **tasks)
    assert done["exhausted"] == [first]


async def test_an_older_build_is_superseded_and_a_minimum_hold_denies(agent, resource):
    lease = await call(agent, "acquire", "GRANTED", resource=resource, supersede=2, priority=-1)
    await call(agent, "release", "RELEASED", lease_id=lease["lease_id"], min_hold_seconds=600)
    await call(agent, "acquire", "SUPERSEDED", is_error=True, resource=resource, supersede=1)
    await call(agent, "acquire", "DENIED", is_error=True, resource=resource)


async def test_a_waiting_call_is_granted_on_release(agent, resource):
    holder = await call(agent, "acquire", "GRANTED", resource=resource, ttl_seconds=600)

    async def release_to_the_waiter():
        await until_queued(agent, resource, 1)
        await call(agent, "release", "RELEASED", lease_id=holder["lease_id"])

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(release_to_the_waiter)
        await call(agent, "acquire", "GRANTED", resource=resource, wait_seconds=50)


async def test_a_cancelled_call_leaves_the_queue(agent, resource):
    holder = await call(agent, "acquire", "GRANTED", resource=resource, ttl_seconds=600)
    request = {"resource": resource, "wait_seconds": 50}
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(agent.call_tool, "claim_acquire", request)
        await until_queued(agent, resource, 1)
        tasks.cancel_scope.cancel()
    await until_queued(agent, resource, 0)
    await call(agent, "release", "RELEASED", lease_id=holder["lease_id"])
    await call(agent, "status", "AVAILABLE", resource=resource)


async def test_the_manuals_configuration_works_under_its_public_host_name(server, resource):
    entry = json.loads(example("configuration"))["mcpServers"]["fencepost"]
    public = httpx2.URL(entry["url"])
    authorization = entry["headers"]["Authorization"].replace("fp_your_key", server.key)
    # As a proxy that ends TLS would pass it on: to loopback, under the public name.
    headers = {"Authorization": authorization, "Host": public.host}
    async with connect(server.url + public.path, headers) as agent:
        await call(agent, "acquire", "GRANTED", resource=resource)


async def test_the_manuals_key_and_code_take_a_ticket_once(server):
    key = re.search(r"fp_\S+", server.shell(example("key")))[0]
    defined = {}
    exec(example("python"), defined)
    assert (await defined["take_ticket"](server.url, key))["status"] == "GRANTED"
    assert await defined["take_ticket"](server.url, key) is None


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer fp_wrong"}])
async def test_a_client_without_a_good_key_cannot_connect(server, headers):
    codes = []

    async def note(response):
        codes.append(response.status_code)

    with pytest.RaisesGroup(MCPError, flatten_subgroups=True, allow_unwrapped=True):
        async with connect(f"{server.url}/mcp", headers, event_hooks={"response": [note]}):
            pass
    assert set(codes) == {401}
