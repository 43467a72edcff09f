"""The plain calls on resources. Each becomes a method of both clients."""

from dataclasses import replace
from typing import Literal, TypeVar

from . import _values
from ._flow import Flow
from ._pages import all_conflicts, full_page, listing
from ._paths import resource_target
from ._request import Call, perform
from ._settings import Settings
from ._values import Unchanged
from .models import (
    Cancellation,
    Cleared,
    Conflicts,
    Current,
    Frozen,
    LeasePage,
    Policy,
    Progress,
    ResourcePage,
    ResourceStatus,
    Unfrozen,
)

T = TypeVar("T")


def _on(resource: str, call: Call[T]) -> Call[T]:
    """Points the call at a resource. On entry, `call.path` is only the route's last word."""
    name = _values.name("resource", resource)
    path, query = resource_target(name, call.path)
    return replace(call, path=path, query=query, echoes={"resource": name})


def _perform_on(settings: Settings, resource: str, call: Call[T]) -> Flow[T]:
    return perform(settings, _on(resource, call))


def status(settings: Settings, resource: str, *, run_id: str | None = None) -> Flow[ResourceStatus]:
    """Shows who holds a resource and who waits. `run_id` picks the checkpoint and completion."""
    return _perform_on(
        settings, resource, Call("GET", "status", ResourceStatus, {"run_id": run_id})
    )


def progress(settings: Settings, resource: str, *, run_id: str | None = None) -> Flow[Progress]:
    """Shows a run's attempts, checkpoint and completion. It takes no lease."""
    return _perform_on(settings, resource, Call("GET", "progress", Progress, {"run_id": run_id}))


def wait(
    settings: Settings,
    resource: str,
    *,
    timeout_seconds: int = 10,
    changed_since: str | None = None,
) -> Flow[ResourceStatus]:
    """Waits until a resource is available, or until its `version` is not `changed_since`.

    It reserves nothing. To queue for the resource, use `acquire` or `hold` with `wait_seconds`.
    """
    fields = {"timeout_seconds": timeout_seconds, "changed_since": changed_since}
    waits = max(_values.seconds("timeout_seconds", timeout_seconds), 0)
    call = Call("POST", "wait", ResourceStatus, fields, waits_seconds=waits)
    return _perform_on(settings, resource, call)


def verify(
    settings: Settings,
    resource: str,
    fencing_token: int | str,
    *,
    operation: str | None = None,
    paths: _values.Paths | None = None,
) -> Flow[Current]:
    """Raises `Stale` unless the token's lease is live. Not atomic with what you do next.

    With `paths`, the lease must also be exclusive and cover them.
    """
    fields = {
        "fencing_token": str(fencing_token),
        "operation": operation,
        "paths": _values.paths(paths),
    }
    return _perform_on(settings, resource, Call("POST", "verify", Current, fields))


def conflicts(
    settings: Settings,
    resource: str,
    paths: _values.Paths | None = None,
    *,
    mode: Literal["exclusive", "shared"] | None = None,
    except_agent_id: str | None = None,
    cursor: str | None = None,
) -> Flow[Conflicts]:
    """Lists all the holders that would conflict with a lease on `paths`. It grants nothing."""
    fields = {
        "paths": _values.paths(paths),
        "mode": mode,
        "except_agent_id": except_agent_id,
        "cursor": cursor,
    }
    return all_conflicts(settings, _on(resource, Call("POST", "conflicts", Conflicts, fields)))


def history(
    settings: Settings, resource: str, *, limit: int | None = None, cursor: str | None = None
) -> Flow[LeasePage]:
    """Lists one page of a resource's leases, newest first."""
    fields = {"limit": limit, "cursor": cursor}
    return full_page(settings, _on(resource, Call("GET", "history", LeasePage, fields)), "leases")


def list_resources(
    settings: Settings,
    *,
    prefix: str | None = None,
    overdue: bool = False,
    limit: int | None = None,
    cursor: str | None = None,
) -> Flow[ResourcePage]:
    """Lists one page of resources: with `overdue`, only the jobs that are late."""
    only_overdue = "true" if _values.switch("overdue", overdue) else None
    fields = {"prefix": prefix, "overdue": only_overdue, "limit": limit, "cursor": cursor}
    return full_page(settings, listing("resources", ResourcePage, fields), "resources")


def get_policy(settings: Settings, resource: str) -> Flow[Policy]:
    """Shows a resource's policy."""
    return _perform_on(settings, resource, Call("GET", "policy", Policy, {}))


def set_policy(
    settings: Settings,
    resource: str,
    *,
    capacity: int | None = None,
    max_hold_seconds: int | None = None,
    lock_delay_seconds: int | None = None,
    expect_every_seconds: int | None = None,
) -> Flow[Policy]:
    """Replaces a resource's policy. A rule left out is removed."""
    fields = {
        "capacity": capacity,
        "max_hold_seconds": max_hold_seconds,
        "lock_delay_seconds": lock_delay_seconds,
        "expect_every_seconds": expect_every_seconds,
    }
    return _perform_on(settings, resource, Call("PUT", "policy", Policy, fields))


def update_policy(
    settings: Settings,
    resource: str,
    *,
    capacity: int | Unchanged | None = Unchanged.UNCHANGED,
    max_hold_seconds: int | Unchanged | None = Unchanged.UNCHANGED,
    lock_delay_seconds: int | Unchanged | None = Unchanged.UNCHANGED,
    expect_every_seconds: int | Unchanged | None = Unchanged.UNCHANGED,
) -> Flow[Policy]:
    """Changes only the rules that are given. None removes one."""
    rules = {
        "capacity": capacity,
        "max_hold_seconds": max_hold_seconds,
        "lock_delay_seconds": lock_delay_seconds,
        "expect_every_seconds": expect_every_seconds,
    }
    fields = {name: value for name, value in rules.items() if value is not Unchanged.UNCHANGED}
    return _perform_on(settings, resource, Call("PATCH", "policy", Policy, fields))


def delete_policy(settings: Settings, resource: str) -> Flow[Policy]:
    """Removes every rule from a resource."""
    return _perform_on(settings, resource, Call("DELETE", "policy", Policy, {}))


def clear_checkpoint(
    settings: Settings, resource: str, *, run_id: str | None = None
) -> Flow[Cleared]:
    """Forgets a run's checkpoint, completion and attempts, so that it can run again."""
    # A second try could erase what a new run has recorded since the first.
    call = Call("DELETE", "checkpoint", Cleared, {"run_id": run_id}, repeatable=False)
    return _perform_on(settings, resource, call)


def freeze(settings: Settings, resource: str, reason: str | None = None) -> Flow[Frozen]:
    """Stops all grants of a resource until it is unfrozen. Holders and waiters stay."""
    return _perform_on(settings, resource, Call("POST", "freeze", Frozen, {"reason": reason}))


def unfreeze(settings: Settings, resource: str) -> Flow[Unfrozen]:
    """Lifts a freeze."""
    # A second try could lift a later freeze.
    return _perform_on(settings, resource, Call("POST", "unfreeze", Unfrozen, {}, repeatable=False))


def cancel(
    settings: Settings, resource: str, waiter_id: str, reason: str | None = None
) -> Flow[Cancellation]:
    """Ends a wait, so that the waiter gets `Cancelled`. Raises `NotFound` if there is none."""
    # A second try would not find the waiter.
    fields = {"waiter_id": waiter_id, "reason": reason}
    call = Call("POST", "cancel", Cancellation, fields, repeatable=False)
    return _perform_on(settings, resource, call)
