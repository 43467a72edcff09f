"""How each kind of hold acquires its leases, up to the moment when its work can start."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from . import _clock
from ._flow import Flow, Sleep
from ._holding import Holding, renewal_call
from ._keeping import LeaseSet, give_back_unused
from ._queue import acquire_by, batch_by, log, wait_ends_at
from ._request import TRANSIENT_ERRORS, lease_call, perform, with_request_id
from ._resource_calls import progress
from ._settings import Settings
from ._tenure import Tenure, Timing
from ._terms import Terms
from .errors import FencepostError, InvalidRequest, LeaseLost, OutcomeUnknown
from .models import Grant, Release

Taking: TypeAlias = Callable[[Settings, LeaseSet], Flow[list[Holding]]]
"""Acquires a hold's leases. If it fails, the caller releases whatever is in the `LeaseSet`."""
_Acquirer: TypeAlias = Callable[[Settings, float], Flow[list[Grant]]]

_MAX_NAMES = 32
_NOT_IN_A_PLAIN_BATCH = ("capacity", "mode", "paths", "run_id", "priority", "supersede")


def one(resource: str, terms: Terms, wait_seconds: float) -> Taking:
    return partial(_gather, [_queue_for(resource, terms)], terms, wait_seconds)


def any_of(names: list[str], count: int, terms: Terms, wait_seconds: float) -> Taking:
    # A batch with no count would take them all.
    if count is None:
        raise InvalidRequest("count must be a number, 1 or more.", field="count")
    batch = _batch(terms.fields | {"resources": names, "count": count})
    return partial(_gather, [batch], terms, wait_seconds)


def all_of(names: list[str], terms: Terms, wait_seconds: float) -> Taking:
    if not 1 <= len(names) == len(set(names)) <= _MAX_NAMES:
        raise InvalidRequest(
            f"resources must be 1 to {_MAX_NAMES} different names.", field="resources"
        )
    if wait_seconds == 0 and all(terms.fields[name] is None for name in _NOT_IN_A_PLAIN_BATCH):
        acquirers = [_batch(terms.fields | {"resources": names})]
    else:
        # Every SDK takes the names in UTF-8 byte order, so that two holds cannot deadlock.
        acquirers = [_queue_for(name, terms) for name in sorted(names, key=str.encode)]

    def taking(settings: Settings, lease_set: LeaseSet) -> Flow[list[Holding]]:
        holdings = yield from _gather(acquirers, terms, wait_seconds, settings, lease_set)
        return sorted(holdings, key=lambda holding: names.index(holding.grant.resource))

    return taking


def next_term(resource: str, terms: Terms) -> Taking:
    def taking(settings: Settings, lease_set: LeaseSet) -> Flow[list[Holding]]:
        while True:
            try:
                return (yield from one(resource, terms, math.inf)(settings, lease_set))
            except LeaseLost as loss:
                log.warning("A term was lost before it began, so the campaign goes on. %s", loss)
                yield Sleep(1)

    return taking


def _queue_for(resource: str, terms: Terms) -> _Acquirer:
    def acquire(settings: Settings, ends_at: float) -> Flow[list[Grant]]:
        return [(yield from acquire_by(settings, terms.fields | {"resource": resource}, ends_at))]

    return acquire


def _batch(fields: dict[str, Any]) -> _Acquirer:
    def acquire(settings: Settings, ends_at: float) -> Flow[list[Grant]]:
        return (yield from batch_by(settings, fields, ends_at)).leases

    return acquire


def _gather(
    acquirers: Sequence[_Acquirer],
    terms: Terms,
    wait_seconds: float,
    settings: Settings,
    lease_set: LeaseSet,
) -> Flow[list[Holding]]:
    """Calls each acquirer in turn, within one wait. Starts again if a lease is lost meanwhile."""
    ends_at = wait_ends_at(wait_seconds)
    while True:
        for acquire in acquirers:
            for holding in (yield from _take(settings, terms, acquire, ends_at)):
                lease_set.add(holding)
            yield from _read_left_out(settings, lease_set.holdings)
            try:
                for holding in lease_set.holdings:
                    holding.tenure.raise_if_lost()
            except LeaseLost:
                yield from give_back_unused(lease_set.end())
                if _clock.now() >= ends_at:
                    raise
                break
        else:
            return lease_set.holdings


def _read_left_out(settings: Settings, holdings: list[Holding]) -> Flow[None]:
    """Reads each checkpoint that did not fit the reply, so that the work does not start over."""
    for holding in holdings:
        grant = holding.grant
        if "checkpoint" in (grant.left_out or ()):
            found = yield from progress(settings, grant.resource, run_id=grant.run_id)
            holding.grant = replace(grant, checkpoint=found.checkpoint, left_out=None)


def _take(
    settings: Settings, terms: Terms, acquire: _Acquirer, ends_at: float
) -> Flow[list[Holding]]:
    while True:
        try:
            grants = yield from acquire(settings, ends_at)
            try:
                deadlines = yield from _confirm(settings, grants, terms.timing)
            except TRANSIENT_ERRORS:
                if ends_at < math.inf:
                    raise
                continue  # The grant is left to expire, and a wait without limit goes on.
        except OutcomeUnknown as unknown:
            # Replace the server's advice to repeat the request_id, since a hold takes none.
            cause, _, advice = str(unknown).partition(";")
            if "request_id" in advice:
                unknown.args = (
                    f"{cause}; try again later: any lease that was granted will expire",
                )
            raise
        except LeaseLost as ended:
            # The lease ended before its grant arrived. No work has started, so it is safe to
            # queue again. Only a wait without limit does so after a revoke.
            may_queue_again = ended.reason == "expired" and _clock.now() < ends_at
            if not may_queue_again and ends_at < math.inf:
                raise
        else:
            return (yield from _begin(settings, terms, grants, deadlines))


def _confirm(settings: Settings, grants: list[Grant], timing: Timing) -> Flow[list[float]]:
    """Returns the deadlines. A grant that was slow to arrive is renewed first."""
    deadlines = []
    try:
        for grant in grants:
            deadline = grant._ends_at
            if deadline - _clock.now() <= timing.ttl_seconds * 2 / 3:
                renewing = perform(settings, renewal_call(grant), None, timing.attempt_seconds)
                deadline = (yield from renewing)._ends_at
            deadlines.append(deadline)
    except LeaseLost as ended:
        # A revoked lease's slot stays empty until it is released, and the others may be live.
        for each in grants:
            if ended.reason == "revoked" or each is not grant:
                call = lease_call("POST", each.lease_id, Release, with_request_id({}), "release")
                with suppress(FencepostError):
                    yield from perform(settings, call, timing.attempt_seconds)
        raise
    return deadlines


def _begin(
    settings: Settings, terms: Terms, grants: list[Grant], deadlines: list[float]
) -> Flow[list[Holding]]:
    holdings = []
    for grant, deadline in zip(grants, deadlines, strict=True):
        tenure = Tenure(grant.resource, terms.timing, deadline)
        holdings.append(Holding(settings, grant, tenure, terms.once, terms.min_hold_seconds))
    for holding in holdings:
        if not holding.tenure.running:
            yield from give_back_unused(holdings)
            raise LeaseLost(
                f"The lease on {holding.grant.resource!r} has less time left than its margin: fit"
                " ttl_seconds to the network's delay and the policy's max_hold_seconds.",
                reason="deadline",
            )
    return holdings
