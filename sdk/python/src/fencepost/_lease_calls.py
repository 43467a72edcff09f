"""The plain calls on leases. Each becomes a method of both clients."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from . import _values
from ._flow import Flow
from ._pages import full_page, listing
from ._queue import acquire_by, batch_call, wait_ends_at
from ._request import Call, lease_call, perform, with_request_id
from ._settings import Settings
from .models import (
    BatchGrant,
    CheckpointDropped,
    Grant,
    LeasePage,
    LeaseRecord,
    Release,
    Releases,
    Renewal,
    Renewals,
    Revocation,
    Saved,
)


def acquire(
    settings: Settings,
    resource: str,
    *,
    ttl_seconds: int | None = None,
    wait_seconds: float = 0,
    capacity: int | None = None,
    mode: _values.Mode | None = None,
    paths: _values.Paths | None = None,
    run_id: str | None = None,
    unless_completed: bool = False,
    max_attempts: int | None = None,
    priority: int | None = None,
    supersede: int | None = None,
    agent_id: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    process_session_id: str | None = None,
    request_id: str | None = None,
) -> Flow[Grant]:
    """Takes a lease that you renew and release yourself. `wait_seconds` can be of any length.

    Stop or renew before the grant's `seconds_left` reaches 0.
    """
    fields = {
        "resource": resource,
        "ttl_seconds": ttl_seconds,
        "capacity": capacity,
        "mode": mode,
        "paths": _values.paths(paths),
        "run_id": _values.optional_name("run_id", run_id),
        "unless_completed": unless_completed,
        "max_attempts": max_attempts,
        "priority": priority,
        "supersede": supersede,
        "agent_id": agent_id,
        "metadata": metadata,
        "process_session_id": process_session_id,
    }
    return acquire_by(settings, fields, wait_ends_at(wait_seconds), request_id)


def acquire_batch(
    settings: Settings,
    resources: Sequence[str],
    *,
    count: int | None = None,
    ttl_seconds: int | None = None,
    run_id: str | None = None,
    unless_completed: bool = False,
    max_attempts: int | None = None,
    agent_id: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    process_session_id: str | None = None,
    request_id: str | None = None,
) -> Flow[BatchGrant]:
    """Takes an exclusive lease on every resource, or on `count` of them, or else on none.

    `run_id`, `unless_completed` and `max_attempts` need a `count`. Completed and exhausted
    resources are skipped, so there may be fewer than `count` leases.
    """
    fields = {
        "resources": _values.names("resources", resources),
        "count": count,
        "ttl_seconds": ttl_seconds,
        "run_id": _values.optional_name("run_id", run_id),
        "unless_completed": unless_completed or None,
        "max_attempts": max_attempts,
        "agent_id": agent_id,
        "metadata": metadata,
        "process_session_id": process_session_id,
    }
    return perform(settings, batch_call(fields, request_id))


def renew(
    settings: Settings,
    lease_id: str,
    *,
    ttl_seconds: int | None = None,
    metadata: Mapping[str, Any] | None = None,
    process_session_id: str | None = None,
    request_id: str | None = None,
) -> Flow[Renewal]:
    """Extends a live lease, and can replace its metadata. Raises `LeaseLost` if it has ended."""
    fields = {
        "ttl_seconds": ttl_seconds,
        "metadata": metadata,
        "process_session_id": process_session_id,
    }
    call = lease_call("POST", lease_id, Renewal, with_request_id(fields, request_id), "renew")
    return perform(settings, call)


def renew_many(
    settings: Settings, lease_ids: Iterable[str], *, ttl_seconds: int | None = None
) -> Flow[Renewals]:
    """Extends up to 1,000 leases. One that has ended is not an error: see each entry's `status`."""
    return perform(settings, renewals_call(_values.names("lease_ids", lease_ids), ttl_seconds))


def renewals_call(lease_ids: list[str], ttl_seconds: int | None = None) -> Call[Renewals]:
    fields = {"lease_ids": lease_ids, "ttl_seconds": ttl_seconds}
    return Call("POST", "leases/renew", Renewals, fields, echoes={"lease_ids": lease_ids})


def release(
    settings: Settings,
    lease_id: str,
    *,
    outcome: Literal["completed", "failed"] | None = None,
    result: Any = None,
    min_hold_seconds: int | None = None,
    process_session_id: str | None = None,
    request_id: str | None = None,
) -> Flow[Release]:
    """Ends a lease. One that has ended already is not an error: see `Release.status`.

    `min_hold_seconds` keeps its slot empty until that long after the grant.
    """
    fields = {
        "outcome": outcome,
        "result": result,
        "min_hold_seconds": min_hold_seconds,
        "process_session_id": process_session_id,
    }
    call = lease_call("POST", lease_id, Release, with_request_id(fields, request_id), "release")
    return perform(settings, call)


def release_many(settings: Settings, lease_ids: Iterable[str]) -> Flow[Releases]:
    """Ends up to 1,000 leases. Check each entry's `status`, and retry any that is `UNAVAILABLE`."""
    fields = {"lease_ids": _values.names("lease_ids", lease_ids)}
    return perform(settings, Call("POST", "leases/release", Releases, fields, echoes=fields))


def checkpoint(
    settings: Settings,
    lease_id: str,
    data: Any,
    *,
    sequence: int | None = None,
    process_session_id: str | None = None,
    request_id: str | None = None,
) -> Flow[Saved]:
    """Saves JSON for the next holder. Raises `Stale` if the lease has ended."""
    fields = {"data": data, "sequence": sequence, "process_session_id": process_session_id}
    call = lease_call("PUT", lease_id, Saved, with_request_id(fields, request_id), "checkpoint")
    return perform(settings, call)


def drop_checkpoint(
    settings: Settings,
    lease_id: str,
    *,
    sequence: int | None = None,
    process_session_id: str | None = None,
    request_id: str | None = None,
) -> Flow[CheckpointDropped]:
    """Lets the next holder start afresh. Raises `Stale` if the lease has ended."""
    fields = with_request_id(
        {"sequence": sequence, "process_session_id": process_session_id}, request_id
    )
    call = lease_call("DELETE", lease_id, CheckpointDropped, fields, "checkpoint")
    return perform(settings, call)


def revoke(
    settings: Settings, lease_id: str, *, reason: str | None = None, immediate: bool = False
) -> Flow[Revocation]:
    """Ends someone else's lease. `immediate` frees its slot while the holder may still work."""
    fields = {"reason": reason, "immediate": immediate}
    return perform(settings, lease_call("POST", lease_id, Revocation, fields, "revoke"))


def get_lease(settings: Settings, lease_id: str) -> Flow[LeaseRecord]:
    """Looks up a lease, live or ended."""
    return perform(settings, lease_call("GET", lease_id, LeaseRecord, {}))


def list_leases(
    settings: Settings,
    *,
    prefix: str | None = None,
    agent_id: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> Flow[LeasePage]:
    """Lists one page of live leases."""
    fields = {"prefix": prefix, "agent_id": agent_id, "limit": limit, "cursor": cursor}
    return full_page(settings, listing("leases", LeasePage, fields), "leases")


def incidents(
    settings: Settings,
    *,
    prefix: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> Flow[LeasePage]:
    """Lists one page of the leases that expired, were revoked, failed or had a stale attempt."""
    fields = {"prefix": prefix, "limit": limit, "cursor": cursor}
    return full_page(settings, listing("incidents", LeasePage, fields), "leases")
