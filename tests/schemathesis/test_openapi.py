"""Valid and invalid requests made from the served OpenAPI document get only the replies in it.

`scripts/checks/schemathesis` starts the server. FUZZ_SEED and FUZZ_CASES choose other runs.
"""

import contextlib
import http.client
import json
import os
import uuid
import zlib
from urllib.parse import urlsplit

import hypothesis
import requests
import schemathesis

assert os.environ.get("FENCEPOST_TEST_SERVER"), "run this through scripts/checks/schemathesis"
URL = os.environ["FENCEPOST_URL"]
CASES_PER_OPERATION = max(int(os.environ.get("FUZZ_CASES", "1000")) // 50, 1)

# No check that invalid requests are refused: the server reads "60" as 60 on purpose.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
config = schemathesis.Config.from_dict(
    {
        "seed": int(os.environ.get("FUZZ_SEED", "1")),
        "cache": {"enabled": False},
        "request-timeout": 90,
        "max-redirects": 0,
        "generation": {
            "mode": "all",
            "max-examples": CASES_PER_OPERATION,
            "database": "none",
            "with-security-parameters": False,
        },
        "checks": {"enabled": False} | {name: {"enabled": True} for name in CHECKS},
    }
)
schema = schemathesis.openapi.from_url(f"{URL}/openapi.json", config=config)

session = requests.Session()
session.trust_env = False
session.headers["Authorization"] = f"Bearer {os.environ['FENCEPOST_API_KEY']}"
succeeded = set()
# Each kind of lease puts other fields in the replies.
KINDS_OF_LEASE = [
    {},
    {"run_id": "monday"},
    {"paths": ["src", "docs/a.md"]},
    {"mode": "shared"},
]


def post(path, **body):
    response = session.post(URL + path, json=body)
    response.raise_for_status()
    return response.json()


def aim_at_something_real(case):
    """Generated ids and names exist nowhere, so alone they would never show a successful reply."""
    if "key_id" in case.path_parameters:
        key_id = post("/v1/keys", name="spare")["key_id"]
        case.path_parameters["key_id"] = key_id
        return
    kind = KINDS_OF_LEASE[hash_of(case) // 2 % len(KINDS_OF_LEASE)]
    terms = {"ttl_seconds": 600, "metadata": {"a": 1}} | kind
    lease = post("/v1/leases", resource=uuid.uuid4().hex, **terms)
    case.path_parameters.update({name: lease[name] for name in case.path_parameters})
    if isinstance(case.body, dict) and "fencing_token" in case.body:
        case.body["fencing_token"] = lease["fencing_token"]
    if names_leases(case):
        case.body["lease_ids"][0] = lease["lease_id"]
    if isinstance(case.body, dict) and "waiter_id" in case.body:
        case.body["waiter_id"] = start_waiter(lease["resource"])


def start_waiter(resource):
    """Returns its id. It hangs up at once, and its place is kept for a while."""
    body = {"resource": resource, "wait_seconds": 60, "request_id": resource, "metadata": {"a": 1}}
    connection = http.client.HTTPConnection(urlsplit(URL).netloc)
    with contextlib.closing(connection):
        connection.request("POST", "/v1/leases", json.dumps(body), dict(session.headers))
        for _ in range(10_000):
            if waiters := session.get(f"{URL}/v1/resources/{resource}/status").json()["waiters"]:
                return waiters[0]["waiter_id"]
    raise AssertionError("the waiter did not queue")


def names_leases(case):
    ids = case.body.get("lease_ids") if isinstance(case.body, dict) else None
    return isinstance(ids, list) and len(ids) > 0


def shorten_waits(case):
    """Leaves out-of-range values as they are."""
    if isinstance(case.body, dict) and case.body.get("wait_seconds") in range(1, 61):
        case.body["wait_seconds"] = 0 if hash_of(case) % 8 else 1


def hash_of(case):
    return zlib.crc32(ascii((case.path_parameters, case.query, case.body)).encode())


@schema.parametrize()
@hypothesis.settings(deadline=None, suppress_health_check=list(hypothesis.HealthCheck))
def test_every_reply_is_in_the_document(case):
    if case.path.endswith("/wait"):
        # Nothing holds this name, so the call returns at once.
        case.path_parameters["resource"] = f"idle-{case.path_parameters.get('resource')}"
    elif case.path.endswith("/batch") and isinstance(case.body, dict) and hash_of(case) % 2:
        # Few generated batches have fields that go together.
        case.body |= {"resources": [uuid.uuid4().hex], "count": 1, "unless_completed": True}
    elif (case.path_parameters or names_leases(case)) and hash_of(case) % 2:
        aim_at_something_real(case)
    shorten_waits(case)
    response = case.call_and_validate(session=session)
    if response.status_code < 300:
        succeeded.add(case.operation.label)
        if case.path.startswith("/v1/keys") and "api_key" in response.json():
            # A project holds at most 1,000 active keys.
            session.delete(f"{URL}/v1/keys/{response.json()['key_id']}")


def test_every_operation_has_succeeded():
    labels = {operation.ok().label for operation in schema.get_all_operations()}
    # Sign-up is off on a server with no mail.
    assert {label for label in labels - succeeded if "/signups" not in label} == set()
