"""The fixtures for users' own tests, as pytest finds them in the installed package."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import fencepost
import pytest
from fencepost import _keeping
from fencepost.testing import TemporaryServer

PAGE = Path(__file__).resolve().parents[3] / "docs/testing-your-code.md"


def run_pytest(folder, source, **env):
    (folder / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return subprocess.run(
        command, cwd=folder, env=os.environ | env, capture_output=True, text=True, timeout=300
    )


@pytest.mark.parametrize("turn", [1, 2])
def test_each_test_has_a_project_of_its_own(fencepost_project, deployment, turn):
    with fencepost.Client() as client:
        assert client.acquire("job", ttl_seconds=3600).previous is None
    assert fencepost_project.client.status("job").active == 1
    assert fencepost_project.url != deployment["url"]


def test_every_holder_of_just_that_name_is_lost_at_once(fencepost_project, resource):
    client, told = fencepost_project.client, threading.Event()
    terms = {"ttl_seconds": 3600, "capacity": 2}
    with fencepost.Client() as other, client.hold(f"{resource}/2") as neighbour:
        with (
            pytest.raises(fencepost.LeaseLost) as loss,
            client.hold(resource, **terms) as first,
            other.hold(resource, **terms, on_lost=lambda _: told.set()) as second,
        ):
            fencepost_project.lose(resource)
            states = first.state, second.state, neighbour.state
            was_told = told.wait(60)
        assert (states, was_told, loss.value.reason) == (("lost", "lost", "held"), True, "revoked")
    assert client.status(resource).active == 0
    assert not _keeping._held


@pytest.mark.parametrize("from_a_thread", [False, True])
def test_a_loss_cancels_an_asyncio_block(fencepost_project, from_a_thread):
    async def work():
        async with fencepost.AsyncClient() as client, client.hold("job", ttl_seconds=3600):
            if from_a_thread:
                threading.Thread(target=fencepost_project.lose, args=["job"]).start()
            else:
                fencepost_project.lose("job")
            await asyncio.sleep(60)
            pytest.fail("the block was not cancelled")

    with pytest.raises(fencepost.LeaseLost):
        asyncio.run(work())


def test_a_silent_loss_leaves_the_holder_unaware(fencepost_project):
    client = fencepost_project.client
    with pytest.raises(fencepost.LeaseLost), client.hold("job", ttl_seconds=3600) as lease:
        fencepost_project.lose_silently("job")
        assert client.acquire("job").fencing_token > lease.fencing_token
        assert lease.safe


def test_losing_nothing_fails_the_test(fencepost_project):
    fencepost_project.client.acquire("job/1")
    with pytest.raises(AssertionError, match="Nobody holds 'job'"):
        fencepost_project.lose("job")


def test_the_example_passes_and_leaves_nothing(tmp_path, closed_url):
    example = re.search(r"<!-- test: pytest -->\n```python\n(.*?)```", PAGE.read_text(), re.S)[1]
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    own_database = closed_url.replace("http", "postgres")
    done = run_pytest(tmp_path, example, TMPDIR=str(temporary), DATABASE_URL=own_database)
    assert "1 passed" in done.stdout, done.stdout
    assert not list(temporary.glob("fencepost*"))


def test_a_test_run_that_is_killed_leaves_nothing(tmp_path):
    source = """
import os, pathlib
def test_dies(fencepost_server):
    pathlib.Path("folder").write_text(fencepost_server.data_dir)
    os.kill(os.getpid(), 9)
"""
    assert run_pytest(tmp_path, source).returncode == -signal.SIGKILL
    folder, give_up_at = Path((tmp_path / "folder").read_text()), time.monotonic() + 60
    while folder.exists():
        assert time.monotonic() < give_up_at
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("variable", "cause"),
    [("FENCEPOST_BIN", "set FENCEPOST_BIN"), ("FENCEPOST_POSTGRES_BIN", "ended with code 1")],
)
def test_a_server_that_cannot_start_says_why(monkeypatch, tmp_path, variable, cause):
    monkeypatch.setenv(variable, str(tmp_path / "absent"))
    with pytest.raises(fencepost.ConfigurationError, match=cause):
        TemporaryServer()
