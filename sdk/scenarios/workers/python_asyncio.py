"""The scenario worker for `fencepost.AsyncClient`. It cancels the task that holds the lease."""

import asyncio
import sys
from collections import deque
from contextlib import suppress

import fencepost
from reporting import (
    OPTIONS,
    POLL_SECONDS,
    STOPPING_SECONDS,
    Progress,
    WorkFailed,
    report,
    report_error,
)

commands: deque[str] = deque()


async def work(lease: fencepost.AsyncLease, progress: Progress) -> None:
    """Never looks for a loss: it relies on being cancelled."""
    while True:
        progress.look()
        await asyncio.sleep(POLL_SECONDS)
        match commands.popleft() if commands else None:
            case "checkpoint":
                with suppress(fencepost.LeaseLost):
                    await lease.save_checkpoint(progress.next_checkpoint())
                    report("saved")
            case "fail":
                raise WorkFailed
            case "finish":
                lease.result = "ok"
                return


async def hold(client: fencepost.AsyncClient) -> None:
    try:
        async with client.hold(**OPTIONS) as lease:
            progress = Progress(lease)
            try:
                await work(lease, progress)
            finally:
                if lease.lost.is_set():
                    report("lost")
                    await asyncio.sleep(STOPPING_SECONDS)
                progress.stopped()
        report("outcome", outcome="done")
    except asyncio.CancelledError:
        report("outcome", outcome="cancelled")
    except (WorkFailed, fencepost.FencepostError) as error:
        report_error(error)


async def main() -> None:
    async with fencepost.AsyncClient() as client:
        report("ready")
        holding = asyncio.create_task(hold(client))
        while command := (await asyncio.to_thread(sys.stdin.readline)).strip():
            if command == "cancel":
                holding.cancel()
            else:
                commands.append(command)
        await holding
        assert asyncio.all_tasks() == {asyncio.current_task()}, "a task outlived the lease"


asyncio.run(main())
