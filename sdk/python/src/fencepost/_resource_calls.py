"""The plain calls on resources. Each becomes a method of both clients."""

from ._flow import Flow
from ._paths import resource_path
from ._request import Call, perform
from ._settings import Settings
from .models import Cleared, Current, LeasePage, Policy, ResourcePage, ResourceStatus


def status(settings: Settings, resource: str) -> Flow[ResourceStatus]:
    """Shows who holds a resource and who waits for it."""
    return perform(settings, Call("GET", resource_path(resource, "status"), ResourceStatus, {}))


def wait(settings: Settings, resource: str, *, timeout_seconds: int = 10) -> Flow[ResourceStatus]:
    """Waits until a resource is available. A hint: to queue for it, use `wait_seconds`."""
    path, fields = resource_path(resource, "wait"), {"timeout_seconds": timeout_seconds}
    waits = max(timeout_seconds, 0)
    return perform(settings, Call("POST", path, ResourceStatus, fields, waits_seconds=waits))


def verify(
    settings: Settings, resource: str, fencing_token: int | str, *, operation: str | None = None
) -> Flow[Current]:
    """Raises `Stale` unless the token's lease is live. Not atomic with what you do next."""
    fields = {"fencing_token": str(fencing_token), "operation": operation}
    return perform(settings, Call("POST", resource_path(resource, "verify"), Current, fields))


def history(
    settings: Settings, resource: str, *, limit: int | None = None, cursor: str | None = None
) -> Flow[LeasePage]:
    """Lists one page of a resource's leases, newest first."""
    fields = {"limit": limit, "cursor": cursor}
    return perform(settings, Call("GET", resource_path(resource, "history"), LeasePage, fields))


def list_resources(
    settings: Settings,
    *,
    prefix: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> Flow[ResourcePage]:
    """Lists one page of resources."""
    fields = {"prefix": prefix, "limit": limit, "cursor": cursor}
    return perform(settings, Call("GET", "resources", ResourcePage, fields))


def get_policy(settings: Settings, resource: str) -> Flow[Policy]:
    """Shows a resource's policy."""
    return perform(settings, Call("GET", resource_path(resource, "policy"), Policy, {}))


def set_policy(
    settings: Settings,
    resource: str,
    *,
    capacity: int | None = None,
    max_hold_seconds: int | None = None,
    lock_delay_seconds: int | None = None,
) -> Flow[Policy]:
    """Replaces a resource's policy. A rule left out is removed."""
    fields = {
        "capacity": capacity,
        "max_hold_seconds": max_hold_seconds,
        "lock_delay_seconds": lock_delay_seconds,
    }
    return perform(settings, Call("PUT", resource_path(resource, "policy"), Policy, fields))


def delete_policy(settings: Settings, resource: str) -> Flow[Policy]:
    """Removes every rule from a resource."""
    return perform(settings, Call("DELETE", resource_path(resource, "policy"), Policy, {}))


def clear_checkpoint(settings: Settings, resource: str) -> Flow[Cleared]:
    """Forgets a resource's checkpoint and completion, so that its work can run again."""
    # A second try could erase what a new run has recorded since the first.
    path = resource_path(resource, "checkpoint")
    return perform(settings, Call("DELETE", path, Cleared, {}, repeatable=False))
