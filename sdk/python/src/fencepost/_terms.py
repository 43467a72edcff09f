"""What a caller asks of a hold, checked and turned into an acquire's fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _periods, _values
from ._tenure import Timing
from .errors import InvalidRequest


def fields_of(
    agent_id: str | None,
    metadata: Mapping[str, Any] | None,
    process_session_id: str | None,
    run_id: str | None = None,
    capacity: int | None = None,
    mode: _values.Mode | None = None,
    paths: _values.Paths | None = None,
    priority: int | None = None,
    supersede: int | None = None,
) -> dict[str, Any]:
    return {
        "capacity": capacity,
        "mode": mode,
        "paths": _values.paths(paths),
        "run_id": _values.optional_name("run_id", run_id),
        "priority": priority,
        "supersede": supersede,
        "agent_id": agent_id,
        "metadata": metadata,
        "process_session_id": process_session_id,
    }


@dataclass(frozen=True)
class Terms:
    fields: dict[str, Any]
    timing: Timing
    once: bool
    min_hold_seconds: int | None

    @classmethod
    def checked(
        cls,
        fields: dict[str, Any],
        ttl_seconds: int,
        margin_seconds: float | None,
        min_hold_seconds: int | None,
        *,
        once: bool = False,
        once_per: str | None = None,
        max_attempts: int | None = None,
    ) -> "Terms":
        """Call when the hold starts, so that `once_per` names the period before any wait."""
        timing = Timing.checked(ttl_seconds, margin_seconds)
        # Checked now, since the server sees it only when the work is over.
        if min_hold_seconds is not None and (
            isinstance(min_hold_seconds, bool) or min_hold_seconds not in range(86_401)
        ):
            raise InvalidRequest(
                "min_hold_seconds must be a whole number from 0 to 86400.", field="min_hold_seconds"
            )
        once = _values.switch("once", once)
        if once_per is not None:
            if fields["run_id"] is not None:
                raise InvalidRequest(
                    "once_per makes a run_id from the clock, so give only one of them.",
                    field="once_per",
                )
            once, fields = True, fields | {"run_id": _periods.current_run_id(once_per)}
        if max_attempts is not None and not once:
            raise InvalidRequest(
                "max_attempts counts the tries at one job, so it needs once or once_per.",
                field="max_attempts",
            )
        paths = fields["paths"]
        if once and (fields["mode"] == "shared" or (isinstance(paths, list) and "." not in paths)):
            raise InvalidRequest(
                "A shared lease, or one on paths, cannot complete the whole name, so it cannot "
                "have once. Give the job a name of its own.",
                field="once",
            )
        fields = fields | {
            "ttl_seconds": ttl_seconds,
            "unless_completed": once or None,
            "max_attempts": max_attempts,
        }
        return cls(fields, timing, once, int(min_hold_seconds) if min_hold_seconds else None)
