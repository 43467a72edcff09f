"""Turns a reply into a value or an error, after checking that it is about what was asked."""

import re
from typing import Any, TypeVar

import httpx

from ._addresses import Address
from ._decode import decode
from ._refusals import refusal
from .errors import (
    ConfigurationError,
    FencepostError,
    LeaseLost,
    OutcomeUnknown,
    UnexpectedReply,
    Unreachable,
)
from .models import BatchGrant, Renewal, Renewals
from .models.leases import _Timed

T = TypeVar("T")


def no_reply(address: Address, failure: Exception | None, request_id: str | None) -> FencepostError:
    cause = str(failure) or type(failure).__name__
    check = (
        "FENCEPOST_URL and that the server is running"
        if address.is_loopback
        else "FENCEPOST_URL, that the server is running, and any proxy variables"
    )
    problem = f"{address.url} ({cause}): check {check}."
    if isinstance(failure, httpx.ProxyError) and cause.startswith("407"):
        return _proxy_wants_password(address)
    if isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return Unreachable(f"Cannot reach {problem}")
    return OutcomeUnknown(f"No answer from {problem}", request_id=request_id)


def read_reply(
    address: Address,
    answer: httpx.Response,
    model: type[T],
    echoes: dict[str, Any],
    request_id: str | None,
    sent_at: float,
) -> T:
    if answer.status_code == 407 and not address.is_loopback:
        raise _proxy_wants_password(address)
    try:
        body = answer.json()
    except ValueError:
        body = None
    try:
        if isinstance(body, dict):
            _check_subject(address, echoes, body)
        if not answer.is_success:
            raise refusal(answer, body, request_id, address.url)
        if model is Renewal and isinstance(body, dict) and body.get("status") == "EXPIRED":
            reason = body.get("reason", "expired")
            raise LeaseLost(f"The lease has ended ({reason}): stop the work.", reason=reason)
        reply = decode(model, body)
    except (TypeError, ValueError, LookupError) as misfit:
        raise UnexpectedReply(
            f"{address.url} answered HTTP {answer.status_code}, but not as Fencepost does:"
            " check FENCEPOST_URL."
        ) from misfit
    for each in reply.leases if isinstance(reply, BatchGrant | Renewals) else [reply]:
        if isinstance(each, _Timed):
            each._count_from(sent_at)
    return reply


def _proxy_wants_password(address: Address) -> ConfigurationError:
    return ConfigurationError(
        f"The proxy for {address.url} answered 407: check the user and password in the proxy"
        " variables."
    )


def _check_subject(address: Address, echoes: dict[str, Any], body: dict[str, Any]) -> None:
    rows = body.get("leases", [])
    for field, asked in echoes.items():
        if field == "lease_ids":
            _check_entries(address, asked, body)
            continue
        if field == "prefix":
            _check_prefix(address, asked, [*rows, *body.get("resources", [])])
            continue
        if field == "some_of":
            names, count = asked
            _check_choice(address, names, count, body)
            continue
        if field == "resources":
            found = [[row["resource"] for row in rows]] if "leases" in body else []
        else:
            found = [row[field] for row in [body, *rows] if field in row]
        for answered in found:
            if field == "lease_id" and _uuid_digits(answered) == _uuid_digits(asked):
                continue
            if answered != asked:
                # A lease_id is a secret, so it stays out of the message.
                other = "another lease" if field == "lease_id" else f"{answered!r}, not {asked!r}"
                raise UnexpectedReply(
                    f"{address.url} answered about {other}: a gateway altered the call or mixed"
                    " up replies. Have it pass paths unchanged."
                )


def _check_prefix(address: Address, prefix: str, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        if not str(row["resource"]).startswith(prefix):
            raise UnexpectedReply(
                f"{address.url} answered about {row['resource']!r}, which is not under {prefix!r}:"
                " a gateway altered the call or mixed up replies."
            )


def _check_choice(address: Address, asked: list[str], count: int, body: dict[str, Any]) -> None:
    """A batch with a count gives from 1 to that many different names, in the order asked."""
    if "leases" not in body:
        return
    answered, rest = [row["resource"] for row in body["leases"]], iter(dict.fromkeys(asked))
    if not (1 <= len(answered) <= int(count) and all(name in rest for name in answered)):
        raise UnexpectedReply(
            f"{address.url} answered about {answered!r}, not up to {count} of the names asked for:"
            " a gateway altered the call or mixed up replies."
        )


def _check_entries(address: Address, asked: list[str], body: dict[str, Any]) -> None:
    if "leases" not in body:
        return
    answered = [row["lease_id"] for row in body["leases"]]
    if answered != asked and list(map(_uuid_digits, answered)) != list(map(_uuid_digits, asked)):
        raise UnexpectedReply(
            f"{address.url} answered about other leases: a gateway altered the call or mixed up"
            " replies."
        )


def _uuid_digits(text: object) -> str:
    return re.sub(r"urn:uuid:|[-{}\s]", "", str(text).lower())
