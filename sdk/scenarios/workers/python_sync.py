"""The scenario worker for `fencepost.Client`. It cancels as Ctrl-C does."""

import queue
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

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

commands: queue.Queue[str] = queue.Queue()


def read_commands(main_thread: int) -> None:
    for command in map(str.strip, sys.stdin):
        if command == "cancel":
            signal.pthread_kill(main_thread, signal.SIGINT)
        else:
            commands.put(command)


def work(held: fencepost.Lease | fencepost.LeaseGroup, progress: Progress) -> None:
    lease = progress.lease
    while not held.lost.is_set():
        progress.look()
        with suppress(queue.Empty, fencepost.LeaseLost):
            if STEP_SECONDS:
                held.wait_until_safe()
                time.sleep(STEP_SECONDS)
            match commands.get(timeout=POLL_SECONDS):
                case "checkpoint":
                    lease.save_checkpoint(progress.next_checkpoint())
                    report("saved")
                case "drop":
                    lease.drop_checkpoint()
                    report("dropped")
                case "fail":
                    raise WorkFailed
                case "finish":
                    lease.result = "ok"
                    return
    if LINGERS:
        commands.get()
    time.sleep(STOPPING_SECONDS)


def hold(client: fencepost.Client) -> None:
    with begin_hold(client, on_lost=lambda _: report("lost")) as held:
        progress = Progress(held)
        try:
            progress.started()
            work(held, progress)
        finally:
            progress.stopped()


def hold_many(client: fencepost.Client) -> list[int]:
    lost: list[int] = []

    def take(index: int) -> ExitStack:
        holding = ExitStack()
        holding.enter_context(
            client.hold(
                f"{OPTIONS['resource']}/{index}",
                ttl_seconds=OPTIONS["ttl_seconds"],
                on_lost=lambda loss: report("hold_lost", index=index, reason=loss.reason),
            )
        )
        return holding

    def end(index: int) -> None:
        try:
            holdings[index].close()
        except fencepost.LeaseLost:
            lost.append(index)

    with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
        holdings = list(pool.map(take, range(HOLDS)))
    report("holding", count=len(holdings))
    commands.get()
    with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
        list(pool.map(end, range(HOLDS)))
    return sorted(lost)


def campaign(client: fencepost.Client) -> None:
    for lease in client.campaign(**CAMPAIGN_OPTIONS):
        report("elected", lease_id=lease.lease_id, fencing_token=lease.fencing_token)
        while not lease.lost.is_set():
            with suppress(queue.Empty), lease.until_lost():
                match commands.get(timeout=POLL_SECONDS):
                    case "publish":
                        lease.publish(ADDRESS)
                        report("published")
                    case "resign":
                        break
                    case "finish":
                        return
        else:
            report("deposed")


def run(client: fencepost.Client) -> None:
    details = {}
    if CALL:
        report_reply(plain_call(client))
    elif HOLDS:
        details["lost"] = hold_many(client)
    elif OBSERVE:
        for status in client.observe(OPTIONS["resource"]):
            report_status(status)
    elif CAMPAIGN:
        campaign(client)
    else:
        hold(client)
    report("outcome", outcome="done", **details)


# A shell starts its background jobs with SIGINT ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
reader = threading.Thread(target=read_commands, args=(threading.get_ident(),))
reader.start()
with ExitStack() as stack:
    try:
        try:
            client = stack.enter_context(fencepost.Client())
        finally:
            report("ready")
        run(client)
    except KeyboardInterrupt:
        report("outcome", outcome="cancelled")
    except (WorkFailed, fencepost.FencepostError) as error:
        report_error(error)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    reader.join()
