"""Recurring jobs: runs, periods and expectations."""

import asyncio
import re
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import fencepost
import pytest
from fencepost import _periods
from fencepost.models import Failure
from support import until


@pytest.fixture
def set_clock(monkeypatch):
    """Sets the wall clock that `once_per` reads, on a host in New York."""

    def set_to(text):
        now = datetime.fromisoformat(text).timestamp()
        monkeypatch.setattr(_periods, "time", SimpleNamespace(time=lambda: now))

    monkeypatch.setenv("TZ", "America/New_York")
    return set_to


def test_the_ids_are_those_of_every_other_client(monkeypatch):
    table = (Path(__file__).parents[2] / "scenarios/periods.txt").read_text()
    for line in re.findall(r"(?m)^[^#\n].*", table):
        zone, period, now, expected = line.split()
        monkeypatch.setenv("TZ", zone)
        try:
            run_id = _periods.run_id_at(period, datetime.fromisoformat(now).timestamp())
        except fencepost.ConfigurationError:
            run_id = "error"
        assert run_id == expected, line


def test_a_link_to_a_zone_file_that_is_gone_gives_the_zone(monkeypatch, tmp_path):
    (tmp_path / "localtime").symlink_to("../gone/zoneinfo/UTC")
    monkeypatch.setenv("TZ", str(tmp_path / "localtime"))
    assert _periods.run_id_at("day", 0) == "1970-01-01"


def test_a_switch_from_a_setting_is_not_true_for_being_text(client, resource):
    with client.hold(resource, once="false"):
        pass
    assert client.status(resource).completed_at is None
    with pytest.raises(fencepost.InvalidRequest, match="once"), client.hold(resource, once="nope"):
        pytest.fail("the work started")


@pytest.mark.parametrize(
    ("period", "now", "run_id"),
    [
        ("day", "2026-12-26T04:59:59.9Z", "2026-12-25"),
        (" Daily\n", "2026-12-26T05:00Z", "2026-12-26"),
        ("week", "2026-12-25T16:20Z", "2026-W52"),
        ("weekly", "2027-01-03T16:20Z", "2026-W53"),
        ("MONTH", "2027-01-01T04:00Z", "2026-12"),
        ("hour", "2026-12-25T16:20Z", "2026-12-25T16Z"),
        ("60m", "2026-12-25T16:20Z", "2026-12-25T16Z"),
        ("minute", "2026-12-25T16:20:59.9Z", "2026-12-25T16:20Z"),
        ("15m", "2026-12-25T16:20Z", "2026-12-25T16:15Z/15m"),
        ("90m", "2026-12-25T16:20Z", "2026-12-25T15:30Z/90m"),
        ("6h", "2026-12-25T16:20Z", "2026-12-25T11Z/6h"),
        ("6H", "2026-12-25T16:20Z", "2026-12-25T11Z/6h"),
        ("120m", "2026-12-25T17:20Z", "2026-12-25T17Z/2h"),
        # 01:30 comes twice on this day: two hours, and one day.
        ("hourly", "2026-11-01T01:30-04:00", "2026-11-01T05Z"),
        ("hourly", "2026-11-01T01:30-05:00", "2026-11-01T06Z"),
        ("day", "2026-11-01T23:59-05:00", "2026-11-01"),
        ("day", "2026-03-09T00:00-04:00", "2026-03-09"),
    ],
)
def test_the_id_of_a_period(set_clock, period, now, run_id):
    set_clock(now)
    assert _periods.current_run_id(period) == run_id


@pytest.mark.parametrize("period", ["24h", "1d", "1440m", "7m", "5h", "0m", "2d", "", "often", 15])
def test_a_bad_period_is_named(client, period):
    with pytest.raises(fencepost.InvalidRequest) as invalid, client.hold("never", once_per=period):
        pytest.fail("the work started")
    assert invalid.value.field == "once_per"
    assert ("say 'day'" in str(invalid.value)) == (period in ("24h", "1d", "1440m"))


@pytest.mark.parametrize(("period", "minutes"), [("1M", "1m"), ("15M", "15m"), (" 3 M\n", "3m")])
def test_a_capital_m_is_refused_with_both_meanings(client, period, minutes):
    with pytest.raises(fencepost.InvalidRequest) as invalid, client.hold("never", once_per=period):
        pytest.fail("the work started")
    assert invalid.value.field == "once_per"
    assert str(invalid.value) == (
        f'"{period.strip()}" is not a period: M could mean minutes or months;'
        f" write {minutes} for minutes, or month."
    )


def test_a_period_and_a_run_id_are_refused_together(client):
    with pytest.raises(fencepost.InvalidRequest), client.hold("never", once_per="day", run_id="a"):
        pytest.fail("the work started")


def test_a_job_runs_once_a_day_and_a_late_host_does_not_repeat_it(client, resource, set_clock):
    @client.hold(resource, once_per="day")
    def blocking():
        return client.status(resource).holders[0].run_id

    async def with_asyncio():
        async with fencepost.AsyncClient() as other, other.hold(resource, once_per="day") as lease:
            return lease.run_id

    set_clock("2026-12-21T12:00Z")
    assert blocking() == "2026-12-21"
    set_clock("2026-12-22T12:00Z")
    assert asyncio.run(with_asyncio()) == "2026-12-22"
    for day in ("2026-12-22", "2026-12-21"):
        set_clock(f"{day}T23:00Z")
        with pytest.raises(fencepost.Completed) as done:
            blocking()
        assert done.value.receipt.run_id == day


@pytest.mark.parametrize(
    ("cause", "failure"),
    [
        (ValueError("a password"), Failure(error="ValueError")),
        (ExceptionGroup("tasks", [KeyError("a password")]), Failure(error="KeyError")),
        (SystemExit(3), Failure(exit_code=3)),
    ],
)
def test_a_failure_records_its_type_and_not_its_message(client, resource, cause, failure):
    with pytest.raises(type(cause)), client.hold(resource, once=True, run_id=7) as lease:
        raise cause
    assert client.history(resource).leases[0].failure == failure
    assert "password" not in repr(client.get_lease(lease.lease_id))
    last = client.status(resource).last
    assert (last.run_id, last.outcome) == ("7", "failed")


def test_status_and_clear_take_a_run(either, resource):
    for run_id in ("a&b=é", "other"):
        either.release(either.acquire(resource, run_id=run_id).lease_id, outcome="completed")
    status = either.status(resource)
    assert (status.completed_at, bool(status.last_completed_at)) == (None, True)
    assert either.status(resource, run_id="a&b=é").completed_at
    either.clear_checkpoint(resource, run_id="a&b=é")
    assert either.status(resource, run_id="a&b=é").completed_at is None
    assert either.status(resource, run_id="other").completed_at


def test_update_policy_changes_only_what_it_names(either, resource):
    either.set_policy(resource, max_hold_seconds=600, lock_delay_seconds=5, expect_every_seconds=9)
    policy = either.update_policy(resource, capacity=2, lock_delay_seconds=None)
    assert policy == fencepost.models.Policy(
        resource=resource, capacity=2, max_hold_seconds=600, expect_every_seconds=9
    )


def test_only_overdue_jobs_are_listed(client, resource):
    client.update_policy(f"{resource}/late", expect_every_seconds=1)
    client.update_policy(f"{resource}/on time", expect_every_seconds=3600)
    until(lambda: client.status(f"{resource}/late").overdue)
    listed = client.list_resources(prefix=resource, overdue=True).resources
    assert [row.resource for row in listed] == [f"{resource}/late"]
