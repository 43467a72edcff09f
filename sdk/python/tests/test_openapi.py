"""Both clients have every operation and field of docs/openapi.json."""

import dataclasses
import inspect
import json
import re
import typing
from datetime import UTC, datetime
from pathlib import Path

import fencepost
import pytest
from fencepost import _refusals

DOCUMENT = json.loads((Path(__file__).parents[3] / "docs/openapi.json").read_bytes())

LEFT_OUT = {
    # Probes are for load balancers, and the metrics are text for Prometheus.
    "health",
    "readiness",
    "metrics",
    # The DELETE form. Some gateways drop its body, so the SDK uses release_by_post.
    "release",
    # A status that never varies.
    "BatchGrant.status",
    "Cancellation.status",
    "CheckpointDropped.status",
    "Cleared.status",
    "Current.status",
    "Frozen.status",
    "Grant.status",
    "Saved.status",
    "Unfrozen.status",
    # A renewal that is not RENEWED is raised as LeaseLost, with its reason.
    "Renewal.status",
    "Renewal.reason",
    # The same for every sign-up, so sign_up returns None.
    "SignupAccepted.status",
    "SignupAccepted.message",
    # Only a replayed acquire of an ended lease has these, and an error never carries a lease.
    "Refusal.lease_id",
    "Refusal.replayed",
}

# These are built on the plain calls, or send nothing.
NOT_CALLS = {"hold", "hold_any", "hold_all", "campaign", "observe", "close", "aclose"}

# Any other argument is given "-", which is also how a path spells a resource that is in the query.
ARGUMENTS = {
    "resource": "a b",
    "resources": ["a"],
    "lease_ids": ["a"],
    "wait_seconds": 1,
    "timeout_seconds": 1,
    "overdue": True,
    "revoke_made_keys": True,
    "revoke_leases": True,
    "immediate": True,
    "expires_at": datetime.now(UTC),
}


@dataclasses.dataclass
class Refusal(_refusals._Details, _refusals._BasicRefusal):
    """What the SDK copies to an error."""


class Sent(Exception):
    """Stops a call at its request."""


def stop(request):
    raise Sent(request)


def properties(schema):
    """Maps each field to the name of its owner and its own schema, through lists and unions."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        found = properties(DOCUMENT["components"]["schemas"][name])
        return {field: (name, inner) for field, (_, inner) in found.items()}
    found = {field: ("", inner) for field, inner in schema.get("properties", {}).items()}
    for key in ("allOf", "anyOf", "oneOf"):
        for part in schema.get(key, []):
            found |= properties(part)
    return properties(schema["items"]) if "items" in schema else found


def json_schema(message):
    return message.get("content", {}).get("application/json", {}).get("schema", {})


def missing_from_reply(schema, model):
    while typing.get_args(model):  # Looks inside `list[X]` and `X | None`.
        model = typing.get_args(model)[0]
    fields = dataclasses.fields(model) if dataclasses.is_dataclass(model) else []
    ours, theirs = {field.name: field.type for field in fields}, properties(schema)
    assert ours.keys() <= theirs.keys(), f"{model} has a field that the document lacks"
    for field, (owner, inner) in theirs.items():
        if field in ours:
            yield from missing_from_reply(inner, ours[field])
        else:
            yield f"{owner}.{field}"


def missing_from_call(operation, shared_parameters, request, model):
    sent = {*request.url.params, *json.loads(request.content or "{}")}
    parameters = shared_parameters + operation.get("parameters", [])
    wanted = {each["name"] for each in parameters if each["in"] != "path"}
    wanted |= properties(json_schema(operation.get("requestBody", {}))).keys()
    yield from (f"{operation['operationId']}({field})" for field in wanted - sent)
    for code, response in operation["responses"].items():
        yield from missing_from_reply(json_schema(response), model if code < "300" else Refusal)


@pytest.mark.parametrize(
    ("fixture", "kind"), [("client", fencepost.Client), ("awaited", fencepost.AsyncClient)]
)
def test_the_client_has_every_operation_and_field(request, monkeypatch, fixture, kind):
    client = request.getfixturevalue(fixture)
    monkeypatch.setattr("httpx.Client.send", staticmethod(stop))
    monkeypatch.setattr("httpx.AsyncClient.send", staticmethod(stop))

    # Each method is called with every argument, to see what it sends.
    calls = {}
    for name, method in vars(kind).items():
        if name.startswith("_") or name in NOT_CALLS:
            continue
        signature = inspect.signature(method)
        arguments = {each: ARGUMENTS.get(each, "-") for each in list(signature.parameters)[1:]}
        with pytest.raises(Sent) as stopped:
            getattr(client, name)(**arguments)
        [sent] = stopped.value.args
        calls[sent.method.lower(), sent.url.path] = (sent, signature.return_annotation)

    missing = set()
    for path, operations in DOCUMENT["paths"].items():
        for verb in operations.keys() - {"parameters"}:
            if call := calls.pop((verb, re.sub(r"{\w+}", "-", path)), None):
                shared = operations.get("parameters", [])
                missing.update(missing_from_call(operations[verb], shared, *call))
            else:
                missing.add(operations[verb]["operationId"])
    assert sorted(missing - LEFT_OUT) == [], "the SDK lacks these"
    assert sorted(LEFT_OUT - missing) == [], "these are no longer left out"
    assert not calls, "the document lacks these calls"
