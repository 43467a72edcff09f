"""Shared leases, and leases on paths."""

from pathlib import Path, PureWindowsPath

import fencepost
import pytest


@pytest.mark.parametrize(
    "paths", ["src/lib", Path("src/lib"), ["./src/lib/"], {PureWindowsPath(r"src\lib")}], ids=repr
)
def test_one_path_or_many_of_any_type(either, resource, paths):
    grant = either.acquire(resource, paths=paths)
    assert grant.paths == either.status(resource).holders[0].paths == ["src/lib"]
    assert either.verify(resource, grant.fencing_token, paths=paths).resource == resource
    assert len(either.conflicts(resource, paths).holders) == 1


def test_a_decorator_keeps_paths_that_came_from_a_generator(client, resource):
    @client.hold(resource, paths=(Path(name) for name in ("a", "b")))
    def held_paths():
        return client.status(resource).holders[0].paths

    assert held_paths() == held_paths() == ["a", "b"]


@pytest.mark.parametrize("paths", [[], "", "/etc", "src/*.py", b"src", [None], 5], ids=repr)
def test_a_bad_path_grants_nothing(client, resource, paths):
    with pytest.raises(fencepost.InvalidRequest) as invalid, client.hold(resource, paths=paths):
        pytest.fail("the work started")
    assert invalid.value.field == "paths"
    assert client.history(resource).leases == []


def test_conflicts_names_those_in_the_way(either, resource):
    either.acquire(resource, agent_id="writer", paths=["src", "docs"])
    either.acquire(resource, agent_id="reader", paths="tests", mode="shared")

    def in_the_way(*paths, **options):
        holders = either.conflicts(resource, *paths, **options).holders
        return {holder.agent_id: holder.paths for holder in holders}

    assert in_the_way(["src/a.py", "tests"]) == {"writer": ["src"], "reader": ["tests"]}
    assert in_the_way("tests", mode="shared") == {}
    assert in_the_way(except_agent_id="writer") == {"reader": ["tests"]}
    with pytest.raises(fencepost.Denied) as denied:
        either.acquire(resource, paths="docs/a.md")
    assert [holder.agent_id for holder in denied.value.holders] == ["writer"]


def test_a_token_is_current_only_for_paths_that_it_may_write(client, resource):
    with (
        client.hold(resource, paths="src") as writer,
        client.hold(resource, paths="docs", mode="shared") as reader,
    ):
        assert (reader.mode, reader.paths) == ("shared", ["docs"])
        client.verify(resource, writer.fencing_token, paths="src/a.py")
        for lease in (writer, reader):
            with pytest.raises(fencepost.Stale):
                client.verify(resource, lease.fencing_token, paths="docs")
