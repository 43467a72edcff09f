"""The scenario worker for `fencepost.Client`. It cancels as Ctrl-C does."""

import queue
import signal
import sys
import threading
import time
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

commands: queue.Queue[str] = queue.Queue()


def read_commands(main_thread: int) -> None:
    for command in map(str.strip, sys.stdin):
        if command == "cancel":
            signal.pthread_kill(main_thread, signal.SIGINT)
        else:
            commands.put(command)


def work(lease: fencepost.Lease, progress: Progress) -> None:
    while not lease.lost.is_set():
        progress.look()
        with suppress(queue.Empty, fencepost.LeaseLost):
            match commands.get(timeout=POLL_SECONDS):
                case "checkpoint":
                    lease.save_checkpoint(progress.next_checkpoint())
                    report("saved")
                case "fail":
                    raise WorkFailed
                case "finish":
                    lease.result = "ok"
                    return
    time.sleep(STOPPING_SECONDS)


# A shell starts its background jobs with SIGINT ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
reader = threading.Thread(target=read_commands, args=(threading.get_ident(),))
reader.start()
with fencepost.Client() as client:
    report("ready")
    try:
        with client.hold(**OPTIONS, on_lost=lambda _: report("lost")) as lease:
            progress = Progress(lease)
            try:
                work(lease, progress)
            finally:
                progress.stopped()
        report("outcome", outcome="done")
    except KeyboardInterrupt:
        report("outcome", outcome="cancelled")
    except (WorkFailed, fencepost.FencepostError) as error:
        report_error(error)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    reader.join()
