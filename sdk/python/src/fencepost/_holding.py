"""The calls that a holder makes on its lease: publish, checkpoint and release."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._flow import Flow
from ._queue import log
from ._request import Call, lease_call, perform, with_request_id
from ._settings import Settings
from ._tenure import Tenure
from .errors import FencepostError, InvalidRequest, LeaseLost, Stale
from .models import CheckpointDropped, Grant, Release, Renewal, Saved


@dataclass
class Holding:
    settings: Settings
    grant: Grant
    tenure: Tenure
    once: bool
    min_hold_seconds: int | None
    _sequence: int = 0

    def publish(self, metadata: Mapping[str, Any]) -> Flow[None]:
        tenure = self.tenure
        tenure.raise_if_over()
        if not isinstance(metadata, Mapping):
            raise InvalidRequest("metadata must be a mapping. {} clears it.", field="metadata")
        seconds = min(self.settings.timeout_seconds, max(tenure.seconds_to_loss(), 0.05))
        call = renewal_call(self.grant, metadata)
        try:
            renewal = yield from perform(self.settings, call, seconds)
        except FencepostError as error:
            tenure.lose_if_ended(error)
            tenure.raise_if_lost()
            raise
        tenure.renewed(renewal._ends_at, renewable=renewal.renewable)
        tenure.raise_if_lost()

    def save(self, data: Any) -> Flow[None]:
        return self._change_checkpoint("PUT", Saved, {"data": data})

    def drop(self) -> Flow[None]:
        return self._change_checkpoint("DELETE", CheckpointDropped, {})

    def _change_checkpoint(
        self, method: str, reply: type[object], fields: dict[str, Any]
    ) -> Flow[None]:
        """Saves or drops the checkpoint.

        Callers send one change at a time, so STALE can only mean that the lease has ended.
        """
        tenure = self.tenure
        tenure.raise_if_too_late()
        # Numbered, so that a save delayed in the network cannot overwrite a later one.
        self._sequence += 1
        seconds = min(self.settings.timeout_seconds, max(tenure.seconds_left(), 0.05))
        fields = with_request_id(fields | {"sequence": self._sequence})
        call = lease_call(method, self.grant.lease_id, reply, fields, "checkpoint")
        try:
            yield from perform(self.settings, call, seconds)
        except FencepostError as error:
            if isinstance(error, Stale):
                tenure.lose(error.reason or "expired", "a checkpoint found that it had ended")
            tenure.lose_if_ended(error)
            tenure.raise_if_lost()
            raise

    def explain_exit(self, cause: BaseException) -> None:
        """Warns of an ending that looks like success and is recorded as a failure."""
        if not (self.once and self.tenure.running):
            return
        if isinstance(cause, GeneratorExit):
            why = "its generator was closed before the end. To complete it, exhaust the generator"
        elif _exits_with_zero(cause):
            why = (
                "it exited from inside the hold, as a signal handler does too. To complete it, let"
                " the block end and exit afterwards"
            )
        else:
            return
        log.warning(
            "The work on %r is recorded as failed, and can run again: %s.", self.grant.resource, why
        )

    def leave_to_parent(self, *, succeeded: bool) -> None:
        """Ends the block in the child of a fork, which must release and record nothing."""
        if succeeded and self.once:
            self.tenure.raise_if_lost()

    def failure_result(self, cause: BaseException) -> dict[str, Any] | None:
        """The result to record for work that raised, or None if a service was only told to stop."""
        if isinstance(cause, GeneratorExit) or _exits_with_zero(cause):
            has_failed = self.once
        else:
            has_failed = self.once or self.grant.run_id is not None or _is_error(cause)
        return _describe(cause) if has_failed else None

    def give_back(self, *, succeeded: bool, result: Any) -> Flow[None]:
        """Call once the work has stopped and the tenure has ended.

        `result` is the work's own if it succeeded, and otherwise its `failure_result`.
        """
        loss = self.tenure.loss_reason
        lost = loss is not None
        release: Release | None
        if succeeded and not lost and self.once:
            try:
                release = yield from self._release("completed", result)
            except InvalidRequest:
                # The result was refused. Release without it, so that the work does not run again.
                yield from self._release("completed")
                raise
        else:
            failure = None if succeeded or lost else result
            # The server does not know of a loss that the client detected, so record it.
            if loss in ("deadline", "max_hold"):
                failure = {"error": f"lease lost: {loss}"}
            release = yield from self._try_release("failed" if failure else None, failure)
        if succeeded and not lost and release and release.status != "RELEASED":
            raise LeaseLost(
                f"The lease on {self.grant.resource!r} had ended before the work did.",
                reason=release.reason or "expired",
            )

    def give_back_unused(self) -> Flow[None]:
        """Releases a lease whose work never started, with no outcome and no minimum hold."""
        self.min_hold_seconds = None
        yield from self._try_release(None)

    def _try_release(self, outcome: str | None, result: Any = None) -> Flow[Release | None]:
        try:
            return (yield from self._release(outcome, result))
        except FencepostError as error:
            log.warning("The lease on %r may be left to expire: %s", self.grant.resource, error)
            return None

    def _release(self, outcome: str | None, result: Any = None) -> Flow[Release]:
        fields = with_request_id(
            {"outcome": outcome, "result": result, "min_hold_seconds": self.min_hold_seconds}
        )
        # Retry until the deadline, when the lease expires anyway, but for at least 2 s.
        seconds = min(self.settings.timeout_seconds, max(self.tenure.seconds_left(), 2))
        call = lease_call("POST", self.grant.lease_id, Release, fields, "release")
        return perform(self.settings, call, seconds, max(seconds / 3, 2))


def _is_error(cause: BaseException) -> bool:
    """False for Ctrl-C or a cancellation."""
    if isinstance(cause, BaseExceptionGroup):
        return any(map(_is_error, cause.exceptions))
    return isinstance(cause, Exception | SystemExit)


def _describe(cause: BaseException) -> dict[str, Any]:
    """Names the error's type or exit code, but never its message, which could hold a secret."""
    if isinstance(cause, BaseExceptionGroup) and len(cause.exceptions) == 1:
        return _describe(cause.exceptions[0])
    if isinstance(cause, SystemExit) and type(cause.code) is int and 0 < cause.code < 256:
        return {"exit_code": cause.code}
    return {"error": type(cause).__name__[:100]}


def _exits_with_zero(cause: BaseException) -> bool:
    if isinstance(cause, BaseExceptionGroup):
        return all(map(_exits_with_zero, cause.exceptions))
    if isinstance(cause, SystemExit):
        return cause.code in (None, 0)
    # Click and Typer exit with an exception of their own.
    return getattr(cause, "exit_code", None) == 0


def renewal_call(grant: Grant, metadata: Mapping[str, Any] | None = None) -> Call[Renewal]:
    return lease_call(
        "POST", grant.lease_id, Renewal, with_request_id({"metadata": metadata}), "renew"
    )
