"""The life of a held lease: take it, keep it, save to it, give it back."""

import logging
from dataclasses import dataclass
from typing import Any

from . import _clock
from ._flow import Flow, Sleep
from ._paths import lease_path
from ._queue import acquire_by, wait_ends_at
from ._request import Call, Retries, attempt, identified, perform
from ._settings import Settings
from ._tenure import Tenure, Timing
from .errors import FencepostError, InvalidRequest, LeaseLost, NotFound, Stale, Unauthorized
from .models import Grant, Release, Renewal, Saved

log = logging.getLogger("fencepost")


@dataclass
class Holding:
    settings: Settings
    grant: Grant
    tenure: Tenure
    once: bool
    _sequence: int = 0

    def keep(self) -> Flow[None]:
        """Renews until the lease is lost or the work has stopped."""
        tenure = self.tenure
        pause = tenure.seconds_to_renewal()
        while True:
            due = _clock.now() + pause
            while tenure.running and (left := due - _clock.now()) > 0:
                yield Sleep(min(left, _clock.TICK_SECONDS))
            if not tenure.running:
                return
            renewable = yield from self._renew_until_answered()
            # A capped lease is still asked about, to hear of a revoke or a lifted cap.
            pause = tenure.seconds_to_renewal() if renewable else tenure.timing.ttl_seconds / 3

    def _renew_until_answered(self) -> Flow[bool]:
        tenure, retries = self.tenure, Retries()
        call = _renewal(self.grant)
        while tenure.running:
            try:
                answer = yield from attempt(self.settings, call, tenure.timing.attempt_seconds)
            except LeaseLost as ended:
                tenure.lose(ended.reason, f"the server says that it ended ({ended.reason})")
            except (NotFound, Unauthorized) as refused:
                tenure.lose(refused.status.lower(), str(refused))
            except FencepostError as error:
                if tenure.running:
                    log.warning("Could not renew the lease on %r: %s", self.grant.resource, error)
                    tenure.doubt(str(error))
                    yield Sleep(min(retries.pause_after(error), tenure.seconds_to_loss()))
            else:
                deadline = answer.sent_at + answer.reply.valid_for_ms / 1000
                tenure.renewed(deadline, renewable=answer.reply.renewable)
                return answer.reply.renewable
        return False

    def save(self, data: Any) -> Flow[None]:
        """One at a time, so that STALE can only mean that the lease has ended."""
        tenure = self.tenure
        # The margin between a loss and the deadline is there for a last checkpoint.
        if tenure.state == "released" or tenure.seconds_left() == 0:
            tenure.raise_if_over()
        # Numbered, so that a save delayed in the network cannot overwrite a later one.
        self._sequence += 1
        fields = identified({"data": data, "sequence": self._sequence})
        call = Call("PUT", lease_path(self.grant.lease_id, "checkpoint"), Saved, fields)
        seconds = min(self.settings.timeout_seconds, max(tenure.seconds_left(), 0.05))
        try:
            yield from perform(self.settings, call, seconds)
        except FencepostError as error:
            if isinstance(error, Stale):
                tenure.lose(error.reason or "expired", "a checkpoint found that it had ended")
            elif isinstance(error, NotFound | Unauthorized):
                tenure.lose(error.status.lower(), str(error))
            tenure.raise_if_lost()
            raise

    def give_back(self, *, succeeded: bool, result: Any) -> Flow[None]:
        """Call once the work has stopped and the tenure has ended."""
        lost = self.tenure.state == "lost"
        if succeeded and not lost and self.once:
            try:
                release = yield from self._release("completed", result)
            except (InvalidRequest, TypeError, ValueError):
                # Only the result is at fault. The job is done and must not run again.
                yield from self._release("completed")
                raise
        else:
            try:
                release = yield from self._release("failed" if self.once and not lost else None)
            except FencepostError as error:
                log.warning("The lease on %r is left to expire: %s", self.grant.resource, error)
                return
        if succeeded and not lost and release.status != "RELEASED":
            raise LeaseLost(
                f"The lease on {self.grant.resource!r} had ended before the work did.",
                reason=release.reason or "expired",
            )

    def _release(self, outcome: str | None, result: Any = None) -> Flow[Release]:
        fields = identified({"outcome": outcome, "result": result})
        call = Call("DELETE", lease_path(self.grant.lease_id), Release, fields)
        # Past the deadline there is little left to release.
        seconds = min(self.settings.timeout_seconds, max(self.tenure.seconds_left(), 2))
        return (yield from perform(self.settings, call, seconds, max(seconds / 3, 2)))


def take(
    settings: Settings, fields: dict[str, Any], timing: Timing, wait_seconds: float, *, once: bool
) -> Flow[Holding]:
    fields = fields | {"ttl_seconds": timing.ttl_seconds, "unless_completed": once or None}
    ends_at = wait_ends_at(wait_seconds)
    while True:
        try:
            granted = yield from acquire_by(settings, identified(fields), ends_at)
            grant = granted.reply
            deadline = granted.sent_at + grant.valid_for_ms / 1000
            if deadline - _clock.now() <= timing.ttl_seconds * 2 / 3:
                # The reply was slow. Make sure of the lease before any work starts.
                deadline = yield from _confirm(settings, grant, timing)
        except LeaseLost as ended:
            # It ran out on the way here. No work has started, so it is safe to queue again.
            if ended.reason != "expired" or _clock.now() >= ends_at:
                raise
        else:
            holding = Holding(settings, grant, Tenure(grant.resource, timing, deadline), once)
            if holding.tenure.running:
                return holding
            yield from holding.give_back(succeeded=False, result=None)
            raise LeaseLost(
                f"The lease on {grant.resource!r} has less time left than its margin: fit"
                " ttl_seconds to the network's delay and the policy's max_hold_seconds.",
                reason="deadline",
            )


def _confirm(settings: Settings, grant: Grant, timing: Timing) -> Flow[float]:
    sent_at = _clock.now()
    renewal = yield from perform(settings, _renewal(grant), None, timing.attempt_seconds)
    return sent_at + renewal.valid_for_ms / 1000


def _renewal(grant: Grant) -> Call[Renewal]:
    return Call("POST", lease_path(grant.lease_id, "renew"), Renewal, identified({}))
