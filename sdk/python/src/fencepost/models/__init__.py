"""Replies, with the API's field names. Tokens are `int`s and times are aware `datetime`s."""

from .leases import (
    BatchGrant,
    Checkpoint,
    Completion,
    Current,
    Grant,
    LeasePage,
    LeaseRecord,
    Previous,
    Release,
    Renewal,
    Revocation,
    Saved,
    StaleAttempt,
)
from .projects import IssuedKey, Key, KeyPage, NewProject, Usage
from .resources import Cleared, Holder, Policy, ResourcePage, ResourceStatus, Waiter

__all__ = [
    "BatchGrant",
    "Checkpoint",
    "Cleared",
    "Completion",
    "Current",
    "Grant",
    "Holder",
    "IssuedKey",
    "Key",
    "KeyPage",
    "LeasePage",
    "LeaseRecord",
    "NewProject",
    "Policy",
    "Previous",
    "Release",
    "Renewal",
    "ResourcePage",
    "ResourceStatus",
    "Revocation",
    "Saved",
    "StaleAttempt",
    "Usage",
    "Waiter",
]
