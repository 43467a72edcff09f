"""What the two Python workers share: reporting events and naming outcomes."""

import json
import math
import sys
import time
from typing import Any

import fencepost

OPTIONS: dict[str, Any] = json.loads(sys.argv[1])
CALL: str | None = OPTIONS.pop("call", None)
STEP_SECONDS: float = OPTIONS.pop("step_seconds", 0)
LINGERS: bool = OPTIONS.pop("lingers", False)
HOLDS: int = OPTIONS.pop("holds", 0)
OBSERVE: bool = OPTIONS.pop("observe", False)
CAMPAIGN: bool = OPTIONS.pop("campaign", False)
ANY_OF: list[str] | None = OPTIONS.pop("any_of", None)
ALL_OF: list[str] | None = OPTIONS.pop("all_of", None)
if OPTIONS.pop("forever", False):
    OPTIONS["wait_seconds"] = math.inf
CAMPAIGN_OPTIONS = {name: OPTIONS[name] for name in OPTIONS.keys() - {"wait_seconds", "once"}}
ADDRESS = {"address": "b"}
CALLS_AT_ONCE = 16
POLL_SECONDS = 0.02
STOPPING_SECONDS = 0.2


class WorkFailed(Exception):
    pass


OUTCOMES: dict[type[BaseException], str] = {
    WorkFailed: "failed",
    fencepost.Denied: "denied",
    fencepost.Completed: "completed",
    fencepost.Exhausted: "exhausted",
    fencepost.Superseded: "superseded",
    fencepost.Cancelled: "wait_cancelled",
    fencepost.LeaseLost: "lost",
    fencepost.QuotaExceeded: "over_quota",
    fencepost.OutcomeUnknown: "unknown",
    fencepost.Unreachable: "unreachable",
    fencepost.Unauthorized: "unauthorized",
    fencepost.ConfigurationError: "misconfigured",
}


def report(event: str, **fields: object) -> None:
    sys.stdout.write(json.dumps({"event": event, "at": time.time(), **fields}) + "\n")
    sys.stdout.flush()


def report_error(error: Exception) -> None:
    outcome, attempts = OUTCOMES.get(type(error), "error"), getattr(error, "attempts", None)
    report("outcome", outcome=outcome, message=str(error), attempts=attempts)


def plain_call(client: fencepost.Client | fencepost.AsyncClient) -> Any:
    names = ("ttl_seconds", "wait_seconds") if CALL == "acquire" else ()
    return getattr(client, str(CALL))(OPTIONS["resource"], **{key: OPTIONS[key] for key in names})


def begin_hold(client: fencepost.Client | fencepost.AsyncClient, **more: Any) -> Any:
    if not (ANY_OF or ALL_OF):
        return client.hold(**OPTIONS, **more)
    left_out = {"resource"} if ANY_OF else {"resource", "once"}
    options = {name: OPTIONS[name] for name in OPTIONS.keys() - left_out} | more
    return (
        client.hold_all(ALL_OF, **options) if ALL_OF else client.hold_any(ANY_OF or [], **options)
    )


def report_reply(reply: object) -> None:
    names = ("resource", "status", "seconds_left", "waited_ms")
    report("replied", **{name: getattr(reply, name, None) for name in names})


def report_status(status: fencepost.models.ResourceStatus) -> None:
    metadata = status.holders[0].metadata if status.holders else None
    report("observed", agents=[holder.agent_id for holder in status.holders], metadata=metadata)


class Progress:
    def __init__(self, held: Any) -> None:
        """Takes a lease, or a group, of which the work uses the first."""
        self._leases = getattr(held, "leases", [held])
        self.lease = self._leases[0]
        self._state = "held"
        self._last_safe_at = 0.0
        self._saves = 0

    def started(self) -> None:
        """The runner may cancel as soon as it reads this, so call it where `stopped` follows."""
        lease = self.lease
        report(
            "started",
            resources=[each.resource for each in self._leases],
            lease_id=lease.lease_id,
            fencing_token=lease.fencing_token,
            slot=lease.slot,
            attempt=lease.attempt,
            checkpoint=lease.checkpoint and lease.checkpoint.data,
        )

    def look(self) -> None:
        at = time.time()
        state, safe = self.lease.state, self.lease.safe
        if safe:
            self._last_safe_at = at
        # The two readings can straddle a renewal; a third tells.
        if state not in (self._state, "lost") and state == self.lease.state:
            self._state = state
            report(state, safe=safe)

    def next_checkpoint(self) -> dict[str, int]:
        self._saves += 1
        return {"saves": self._saves}

    def stopped(self) -> None:
        report("stopped", last_safe_at=self._last_safe_at)
