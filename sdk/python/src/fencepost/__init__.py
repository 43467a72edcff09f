"""Leases with fencing tokens. Start with `Client.hold` or `AsyncClient.hold`.

A lease cannot stop a paused worker from writing late. Write through `fenced` or `fencepost.s3`.
"""

from . import models, s3
from ._async_client import AsyncClient
from ._async_lease import AsyncLease, AsyncLeaseGroup
from ._blocking_lease import Lease, LeaseGroup
from ._client import Client
from ._sql_guard import fenced
from ._tenure import LeaseState
from .errors import (
    Cancelled,
    CapacityConflict,
    Completed,
    ConfigurationError,
    Denied,
    Exhausted,
    FencepostError,
    Forbidden,
    InvalidRequest,
    LeaseLost,
    NotFound,
    OutcomeUnknown,
    QuotaExceeded,
    RateLimited,
    RequestIdConflict,
    Stale,
    Superseded,
    Unauthorized,
    UnexpectedReply,
    Unreachable,
    Unsupported,
)

__all__ = [
    "AsyncClient",
    "AsyncLease",
    "AsyncLeaseGroup",
    "Cancelled",
    "CapacityConflict",
    "Client",
    "Completed",
    "ConfigurationError",
    "Denied",
    "Exhausted",
    "FencepostError",
    "Forbidden",
    "InvalidRequest",
    "Lease",
    "LeaseGroup",
    "LeaseLost",
    "LeaseState",
    "NotFound",
    "OutcomeUnknown",
    "QuotaExceeded",
    "RateLimited",
    "RequestIdConflict",
    "Stale",
    "Superseded",
    "Unauthorized",
    "UnexpectedReply",
    "Unreachable",
    "Unsupported",
    "fenced",
    "models",
    "s3",
]
