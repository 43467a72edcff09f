"""What must hold at the end of every scenario, whatever its steps."""

import itertools
from collections.abc import Iterator
from datetime import datetime

from .play import Play
from .proxy import IDENTIFIED_CALLS, Exchange
from .waiting import require

# A renewal that was already being sent when the work stopped may reach the proxy a little later.
IN_FLIGHT_SECONDS = 1


async def check(play: Play) -> None:
    require(len(play.worker.named("outcome")) == 1, "there must be exactly one outcome")
    _every_fault_was_met(play)
    _retries_repeat_the_request(play)
    _checkpoints_are_numbered(play)
    _loss_is_final(play)
    _each_loss_is_signalled_once(play)
    if play.worker.named("started"):
        _nothing_outlives_the_work(play)
        await _work_stays_inside_the_lease(play)
        await _done_means_recorded(play)


def _every_fault_was_met(play: Play) -> None:
    for fault in play.proxy.faults:
        met = any(exchange.fault is fault for exchange in play.proxy.exchanges)
        require(met, f"no call met the fault {fault.action} on {fault.on}")


def _retries_repeat_the_request(play: Play) -> None:
    for call in IDENTIFIED_CALLS:
        exchanges = play.proxy.calls(call)
        require(all(e.request.get("request_id") for e in exchanges), f"{call} has no request_id")
        for first, second in _successive(exchanges, play.proxy.calls("renew_many")):
            same = first.request["request_id"] == second.request["request_id"]
            fault, status = first.fault, first.reply.get("status")
            unanswered = first.answered_at is None or first.answered_at > second.sent_at
            if unanswered or status == "DENIED" or (fault and fault.action == "refuse"):
                require(same, f"{call} was retried with a new request_id")
            if fault and fault.retry_after:
                waited = second.sent_at - first.sent_at
                require(waited >= fault.retry_after - 0.01, f"{call} ignored Retry-After")


def _successive(
    exchanges: list[Exchange], calls_for_many: list[Exchange]
) -> Iterator[tuple[Exchange, Exchange]]:
    """Pairs each call with the next that could be its retry."""
    by_subject: dict[object, list[Exchange]] = {}
    for each in exchanges:
        subject = (each.lease_id, each.request.get("resource"), "metadata" in each.request)
        by_subject.setdefault(subject, []).append(each)
    for same_subject in by_subject.values():
        for first, second in itertools.pairwise(same_subject):
            # A `renew_many` in between may have renewed the lease, so the second call is no retry.
            if first.call != "renew" or not any(
                first.sent_at < each.sent_at < second.sent_at for each in calls_for_many
            ):
                yield first, second


def _checkpoints_are_numbered(play: Play) -> None:
    requests = [exchange.request for exchange in play.proxy.calls("checkpoint")]
    require(all("sequence" in request for request in requests), "a checkpoint has no sequence")
    numbers = list(
        {request["request_id"]: int(request["sequence"]) for request in requests}.values()
    )
    require(numbers == sorted(set(numbers)), f"the checkpoints were numbered {numbers}")


def _loss_is_final(play: Play) -> None:
    names = [event["event"] for event in play.worker.events]
    if "lost" in names:
        after = names[names.index("lost") + 1 :]
        require(after == ["stopped", "outcome"], f"after the loss came {after}")
        require(play.worker.events[-1]["outcome"] == "lost", "a loss was signalled, then denied")


def _each_loss_is_signalled_once(play: Play) -> None:
    signalled = sorted(event["index"] for event in play.worker.named("hold_lost"))
    lost = play.worker.named("outcome")[0].get("lost", signalled)
    require(signalled == lost == sorted(set(lost)), f"{signalled} were signalled, {lost} lost")


def _nothing_outlives_the_work(play: Play) -> None:
    stopped_at = play.worker.named("stopped")[0]["at"]
    releases, renewals = play.proxy.calls("release"), play.proxy.calls("renew")
    # A grant that was revoked on its way is released before any work, to free its slot.
    expired = {each.lease_id for each in renewals if each.reply.get("status") == "EXPIRED"}
    started = play.worker.named("started")[0]
    unused = expired - {started["lease_id"]}
    releases = [e for e in releases if e.lease_id not in unused or e.sent_at > started["at"]]
    require(releases, "no release was sent")
    require(releases[0].sent_at >= stopped_at, "the release came before the work had stopped")
    late = [each for each in renewals if each.sent_at > stopped_at + IN_FLIGHT_SECONDS]
    require(not late, "a renewal followed the work")


async def _work_stays_inside_the_lease(play: Play) -> None:
    lease = await play.ask("lease", {})
    started, stopped = play.worker.named("started")[0], play.worker.named("stopped")[0]
    require(str(started["fencing_token"]) == lease["fencing_token"], "the token is not the lease's")

    # Workers and the database share this machine's clock.
    expires_at = datetime.fromisoformat(lease["expires_at"]).timestamp()
    misled = any("valid_for_ms" in fault.fields for fault in play.proxy.faults)
    safe_in_time = stopped["last_safe_at"] < expires_at
    require(misled or safe_in_time, "the lease was called safe after its expiry")
    may_overrun = play.paused or play.options.get("lingers")
    require(may_overrun or stopped["at"] < expires_at, "the work ran past the lease's expiry")
    for doubt in play.worker.named("uncertain"):
        require(not doubt["safe"], "an uncertain lease was called safe")


async def _done_means_recorded(play: Play) -> None:
    if play.options["once"] and play.worker.named("outcome")[0]["outcome"] == "done":
        lease = await play.ask("lease", {})
        recorded = (lease["outcome"], lease.get("result"))
        require(recorded == ("completed", "ok"), f"it was called done, and recorded as {recorded}")
