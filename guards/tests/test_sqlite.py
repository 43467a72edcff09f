import sqlite3
from contextlib import closing

import pytest
from manual import example


@pytest.fixture
def db(sqlite):
    with closing(sqlite.connect()) as connection:
        yield connection


def test_the_documented_statements(db, resource):
    db.executescript(example("sqlite-schema"))
    db.execute(example("sqlite-write"), (resource, "9", 0, "daily", "old"))
    db.execute(example("sqlite-fence"), (resource, "10", 0))
    with pytest.raises(sqlite3.IntegrityError, match="FENCEPOST_STALE"):
        db.execute(example("sqlite-write"), (resource, "9", 0, "daily", "late"))
    assert db.execute("SELECT body FROM reports").fetchall() == [("old",)]
    db.execute(example("sqlite-write"), (resource, "10", 0, "daily", "new"))
    assert db.execute("SELECT body FROM reports").fetchall() == [("new",)]


@pytest.mark.parametrize("policy", ["IGNORE", "REPLACE", "FAIL"])
def test_a_conflict_policy_does_not_switch_the_guard_off(db, resource, policy):
    insert = f"INSERT OR {policy} INTO fencepost_guard (resource, token) VALUES (?, ?)"
    db.execute(insert, (resource, 1))
    db.execute(insert, (resource, 2))
    with pytest.raises(sqlite3.IntegrityError, match="FENCEPOST_STALE"):
        db.execute(insert, (resource, 1))


def test_javascript_numbers_which_arrive_as_floats_stay_exact(db, resource):
    db.execute(example("sqlite-fence"), (resource, float(2**53 - 1), 1.0))
    with pytest.raises(sqlite3.IntegrityError, match="FENCEPOST_STALE"):
        db.execute(example("sqlite-fence"), (resource, float(2**53 - 2), 1))
