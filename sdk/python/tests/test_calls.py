"""Every plain call, on both clients and behind nginx."""

import time
import uuid
from datetime import UTC, datetime, timedelta

import fencepost
import pytest
from fencepost import _clock


def test_a_lease_from_grant_to_release(either, resource):
    grant = either.acquire(resource, ttl_seconds=600, agent_id="a", metadata={"host": "é"})
    assert grant.resource == resource
    assert grant.expires_at > datetime.now(UTC)
    assert either.verify(resource, grant.fencing_token).fencing_token == grant.fencing_token
    assert either.renew(grant.lease_id, ttl_seconds=900).expires_at > grant.expires_at
    assert either.get_lease(grant.lease_id).renewals == 1
    assert either.status(resource).holders[0].last_renewed_at is not None
    assert either.status(resource).holders[0].metadata == {"host": "é"}
    assert either.wait(resource, timeout_seconds=1).timed_out

    with pytest.raises(fencepost.Denied) as denied:
        either.acquire(resource)
    assert denied.value.holders[0].agent_id == "a"
    assert denied.value.retry_after_seconds > 600

    assert either.release(grant.lease_id).status == "RELEASED"
    assert either.release(grant.lease_id).status == "NOT_ACTIVE"
    with pytest.raises(fencepost.LeaseLost) as lost:
        either.renew(grant.lease_id)
    assert lost.value.reason == "released"
    with pytest.raises(fencepost.Stale):
        either.verify(resource, grant.fencing_token, operation="mail")
    assert either.history(resource).leases[0].recent_stale_attempts[-1].operation == "mail"


def test_a_request_id_replays_until_its_lease_ends(either, resource):
    grant = either.acquire(resource, request_id=resource)
    assert either.acquire(resource, request_id=resource).lease_id == grant.lease_id
    with pytest.raises(fencepost.RequestIdConflict):
        either.acquire(resource, ttl_seconds=5, request_id=resource)
    assert either.revoke(grant.lease_id, reason="test", immediate=True).status == "REVOKED"
    with pytest.raises(fencepost.LeaseLost) as lost:
        either.acquire(resource, request_id=resource)
    assert lost.value.reason == "revoked"


def test_checkpoints_and_completion(either, resource):
    first = either.acquire(resource, agent_id="a")
    either.checkpoint(first.lease_id, {"big": 2**70, "none": None}, sequence=2)
    with pytest.raises(fencepost.Stale):
        either.checkpoint(first.lease_id, "older", sequence=1)
    either.release(first.lease_id)

    second = either.acquire(resource)
    assert second.fencing_token > first.fencing_token
    assert second.checkpoint.data == {"big": 2**70, "none": None}
    assert second.previous.agent_id == "a"
    either.release(second.lease_id, outcome="completed", result=0)
    with pytest.raises(fencepost.Completed) as done:
        either.acquire(resource, unless_completed=True)
    assert done.value.receipt.result == 0

    either.clear_checkpoint(resource)
    assert either.acquire(resource, unless_completed=True).checkpoint is None


@pytest.mark.parametrize(
    ("call", "arguments"),
    [("renew", []), ("checkpoint", [1]), ("drop_checkpoint", []), ("release", [])],
)
def test_a_later_call_can_give_a_lease_its_process_session_id(client, resource, call, arguments):
    lease_id, given = client.acquire(resource).lease_id, str(uuid.uuid4())
    getattr(client, call)(lease_id, *arguments, process_session_id=given)
    assert client.get_lease(lease_id).process_session_id == given


def test_batches_and_pages(either, resource):
    names = [f"{resource}/b", f"{resource}/a"]
    assert [lease.resource for lease in either.acquire_batch(names).leases] == names
    with pytest.raises(fencepost.Denied) as denied:
        either.acquire_batch([f"{resource}/c", names[0]])
    assert denied.value.busy == names[:1]
    assert denied.value.resource == names[0]

    first = either.list_leases(prefix=resource, limit=1)
    second = either.list_leases(prefix=resource, cursor=first.next_cursor)
    assert sorted(lease.resource for lease in first.leases + second.leases) == sorted(names)
    assert set(names) <= {row.resource for row in either.list_resources(prefix=resource).resources}


def test_pages_that_the_server_ends_early_are_followed(either, resource):
    # Each quote takes two bytes, so these are more than one reply can hold.
    for folder in range(36):
        either.acquire(resource, paths=[f"{folder}/{file}" + '"' * 150 for file in range(100)])
    page = either.history(resource, limit=35)
    rest = either.history(resource, cursor=page.next_cursor)
    assert len(page.leases) == 35 and rest.next_cursor is None
    tokens = [lease.fencing_token for lease in page.leases + rest.leases]
    assert tokens == sorted(set(tokens), reverse=True) and len(tokens) == 36
    assert len(either.list_leases(prefix=resource).leases) == 36
    assert len(either.conflicts(resource).holders) == 36
    assert either.status(resource).left_out == ["holders"]
    with pytest.raises(fencepost.Denied) as denied:
        either.acquire(resource)
    assert denied.value.left_out == ["holders"]


def test_policy(either, resource):
    either.set_policy(resource, capacity=2, max_hold_seconds=600, lock_delay_seconds=0)
    assert either.get_policy(resource).max_hold_seconds == 600
    assert either.acquire(resource, mode="semaphore").capacity == 2
    with pytest.raises(fencepost.CapacityConflict) as conflict:
        either.acquire(resource)
    assert conflict.value.capacity == 2
    assert either.delete_policy(resource).capacity is None


def test_keys_and_usage(either, resource):
    expiry = (datetime.now(UTC) + timedelta(days=1)).replace(microsecond=0)
    key = either.create_key(name="ci", role="reader", expires_at=expiry)
    assert key.expires_at == expiry
    assert key.api_key not in repr(key)
    assert key.key_id in [listed.key_id for listed in either.list_keys().keys]
    with (
        fencepost.Client(either._settings.addresses.all[0].url, key.api_key + "\n") as reader,
        pytest.raises(fencepost.Forbidden),
    ):
        reader.acquire(resource)
    assert either.revoke_key(either.rotate_key(key.key_id).key_id).status == "REVOKED"

    used = either.usage().units_used
    either.status(resource)
    assert either.usage().units_used == used + 1


def test_a_key_is_revoked_alone_or_with_its_keys_and_leases(either, resource):
    key = either.create_key(role="admin")
    assert key.last_used_at is None
    with fencepost.Client(api_key=key.api_key) as leaked:
        made = leaked.create_key()
        leaked.acquire(resource)

    alone = either.revoke_key(key.key_id, revoke_leases="false")
    assert (alone.status, alone.revoked_keys, alone.revoked_leases) == ("REVOKED", 0, 0)
    assert [(each.resource, each.key_id) for each in alone.live_leases] == [(resource, key.key_id)]
    assert [each.key_id for each in alone.made_keys] == [made.key_id]

    rest = either.revoke_key(key.key_id, revoke_made_keys=True, revoke_leases=True, immediate=True)
    assert (rest.revoked_keys, rest.revoked_leases) == (1, 1)
    assert rest.live_leases == rest.made_keys == []
    assert either.status(resource).status == "AVAILABLE"


def test_usage_by_month_and_by_key(either, resource):
    either.status(resource)
    usage = either.usage()
    rows = either.usage_breakdown(limit=1000).rows
    assert sum(row.units for row in rows) >= usage.units_used > 0
    [row] = either.usage_breakdown(month=usage.period, limit=1).rows
    assert row.day.startswith(usage.period)

    last_year = f"{int(usage.period[:4]) - 1}{usage.period[4:]}"
    earlier = either.usage(month=last_year)
    assert (earlier.period, earlier.units_used) == (last_year, 0)
    assert either.usage_breakdown(month=last_year).rows == []


@pytest.mark.parametrize(
    ("call", "field"),
    [
        (lambda client: client.acquire("a", ttl_seconds=0), "ttl_seconds"),
        (lambda client: client.acquire("a", wait_seconds=float("nan")), "wait_seconds"),
        (lambda client: client.acquire_batch("abc"), "resources"),
        (lambda client: client.status(".."), "resource"),
        (lambda client: client.release(""), "lease_id"),
    ],
)
def test_bad_input_names_its_field(either, call, field):
    with pytest.raises(fencepost.InvalidRequest) as invalid:
        call(either)
    assert invalid.value.field == field


def test_an_unknown_lease_is_not_found(either):
    with pytest.raises(fencepost.NotFound):
        either.get_lease("00000000-0000-4000-8000-000000000000")


def test_replies_count_down_to_a_deadline(either, resource, monkeypatch):
    grant = either.acquire(resource, ttl_seconds=600)
    replies = [
        grant,
        either.renew(grant.lease_id),
        either.verify(resource, grant.fencing_token),
        either.acquire_batch([f"{resource}/b"], ttl_seconds=600).leases[0],
    ]
    for reply in replies:
        assert 500 < reply.seconds_left < 600
        assert 500 < reply.deadline - time.monotonic() < 600
    real = _clock.now
    monkeypatch.setattr(_clock, "now", lambda: real() + 600)
    assert [reply.seconds_left for reply in replies] == [0] * 4


def test_status_shows_a_checkpoint_until_it_is_dropped(client, resource):
    grant = client.acquire(resource)
    client.checkpoint(grant.lease_id, 1)
    assert client.status(resource).checkpoint.fencing_token == grant.fencing_token
    assert client.drop_checkpoint(grant.lease_id).resource == resource
    assert client.status(resource).checkpoint is None


@pytest.mark.parametrize("name", ["/a", "a//b", "a/./b", "b/../a", "../../usage/a"])
def test_every_call_acts_on_a_name_that_nginx_would_tidy(behind_nginx, name):
    client = behind_nginx
    assert client.set_policy(name, capacity=2).resource == name
    assert client.get_policy("a").capacity is client.get_policy("a/b").capacity is None
    assert client.get_policy(name).capacity == 2
    assert client.delete_policy(name).resource == name
    grant = client.acquire(name)
    assert client.verify(name, grant.fencing_token).resource == name
    assert client.status(name).active == 1
    client.release(grant.lease_id)
    assert client.wait(name).resource == client.clear_checkpoint(name).resource == name
    assert [lease.lease_id for lease in client.history(name).leases] == [grant.lease_id]


def test_a_revoke_is_in_the_trail_and_on_the_lease(client, resource):
    grant = client.acquire(resource)
    client.revoke(grant.lease_id, reason="stuck")
    [entry] = [entry for entry in client.audit().entries if entry.resource == resource]
    assert (entry.action, entry.detail["reason"]) == ("lease.revoke", "stuck")
    assert entry.actor.kind == "key" and entry.actor == client.get_lease(grant.lease_id).revoked_by
