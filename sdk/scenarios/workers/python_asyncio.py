"""The scenario worker for `fencepost.AsyncClient`. It cancels the task that holds the lease."""

import asyncio
import sys
import time
from contextlib import AsyncExitStack, suppress

import fencepost
from reporting import (
    ADDRESS,
    CALL,
    CALLS_AT_ONCE,
    CAMPAIGN,
    CAMPAIGN_OPTIONS,
    HOLDS,
    LINGERS,
    OBSERVE,
    OPTIONS,
    POLL_SECONDS,
    STEP_SECONDS,
    STOPPING_SECONDS,
    Progress,
    WorkFailed,
    begin_hold,
    plain_call,
    report,
    report_error,
    report_reply,
    report_status,
)

commands: asyncio.Queue[str] = asyncio.Queue()


async def work(lease: fencepost.AsyncLease, progress: Progress) -> None:
    """Never looks for a loss: it relies on being cancelled."""
    while True:
        progress.look()
        if STEP_SECONDS:
            await lease.wait_until_safe()
            time.sleep(STEP_SECONDS)
        else:
            await asyncio.sleep(POLL_SECONDS)
        match None if commands.empty() else commands.get_nowait():
            case "checkpoint":
                with suppress(fencepost.LeaseLost):
                    await lease.save_checkpoint(progress.next_checkpoint())
                    report("saved")
            case "drop":
                with suppress(fencepost.LeaseLost):
                    await lease.drop_checkpoint()
                    report("dropped")
            case "fail":
                raise WorkFailed
            case "finish":
                lease.result = "ok"
                return


async def hold(client: fencepost.AsyncClient) -> None:
    async with begin_hold(client) as held:
        progress = Progress(held)
        try:
            progress.started()
            await work(progress.lease, progress)
        finally:
            if held.lost.is_set():
                report("lost")
                if LINGERS:
                    await commands.get()
                await asyncio.sleep(STOPPING_SECONDS)
            progress.stopped()


async def hold_many(client: fencepost.AsyncClient) -> list[int]:
    """A task for each hold, which a loss cancels."""
    calling, finished = asyncio.Semaphore(CALLS_AT_ONCE), asyncio.Event()
    granted, lost = [], []

    async def hold_one(index: int) -> None:
        hold = client.hold(f"{OPTIONS['resource']}/{index}", ttl_seconds=OPTIONS["ttl_seconds"])
        try:
            async with AsyncExitStack() as holding:
                async with calling:
                    lease = await holding.enter_async_context(hold)
                granted.append(index)
                if len(granted) == HOLDS:
                    report("holding", count=HOLDS)
                try:
                    await finished.wait()
                except asyncio.CancelledError:
                    try:
                        await lease.wait_until_safe()
                    except fencepost.LeaseLost as loss:
                        report("hold_lost", index=index, reason=loss.reason)
                    raise
                async with calling:
                    await holding.aclose()
        except fencepost.LeaseLost:
            lost.append(index)

    finishing = asyncio.create_task(commands.get())
    finishing.add_done_callback(lambda _: finished.set())
    await asyncio.gather(finishing, *map(hold_one, range(HOLDS)))
    return sorted(lost)


async def campaign(client: fencepost.AsyncClient) -> None:
    async for lease in client.campaign(**CAMPAIGN_OPTIONS):
        report("elected", lease_id=lease.lease_id, fencing_token=lease.fencing_token)
        async with lease.until_lost():
            while (command := await commands.get()) == "publish":
                await lease.publish(ADDRESS)
                report("published")
            if command == "finish":
                return
        if lease.lost.is_set():
            report("deposed")


async def run(client: fencepost.AsyncClient) -> None:
    details = {}
    try:
        if CALL:
            report_reply(await plain_call(client))
        elif HOLDS:
            details["lost"] = await hold_many(client)
        elif OBSERVE:
            async for status in client.observe(OPTIONS["resource"]):
                report_status(status)
        elif CAMPAIGN:
            await campaign(client)
        else:
            await hold(client)
        report("outcome", outcome="done", **details)
    except asyncio.CancelledError:
        report("outcome", outcome="cancelled")
    except (WorkFailed, fencepost.FencepostError) as error:
        report_error(error)


async def main() -> None:
    try:
        client = fencepost.AsyncClient()
    except fencepost.ConfigurationError as error:
        report("ready")
        report_error(error)
        return
    async with client:
        report("ready")
        holding = asyncio.create_task(run(client))
        while command := (await asyncio.to_thread(sys.stdin.readline)).strip():
            if command == "cancel":
                holding.cancel()
            else:
                commands.put_nowait(command)
        await holding
        # A campaign that was left is closed by a task of asyncio's own.
        others = asyncio.all_tasks() - {asyncio.current_task()}
        assert CAMPAIGN or not others, "a task outlived the lease"


asyncio.run(main())
