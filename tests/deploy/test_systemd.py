"""The units need a machine that systemd has booted, so the tests send their signals by hand."""

import os
import shlex
import subprocess
from configparser import ConfigParser
from pathlib import Path
from signal import SIGTERM, SIGWINCH

import pytest

from processes import DEPLOY, descendants, http_code, running
from servers import BINARY, PATIENCE_SECONDS, Port, eventually

UNITS = DEPLOY / "systemd"


def installed(name, job):
    text = (UNITS / name).read_text().replace("/usr/bin/fencepost", str(BINARY))
    return text.replace("/usr/local/bin/nightly-job", str(job.program))


def service(name, job):
    unit = ConfigParser(interpolation=None)
    unit.read_string(installed(name, job))
    return unit["Service"]


def receivers_of_sigterm(unit, main):
    """As systemd.kill(5) has it."""
    modes = {"mixed": [main], "control-group": [main, *descendants(main)]}
    return modes[unit.get("KillMode", "control-group")]


def complaints(folder):
    """It exits 0 after some of them, such as an unknown key."""
    units = [*folder.glob("*.service"), *folder.glob("*.timer")]
    command = ["systemd-analyze", "verify", "--recursive-errors=no", *units]
    verified = subprocess.run(command, capture_output=True, text=True)
    return verified.stdout + verified.stderr or verified.returncode


def test_systemd_accepts_the_units_but_not_a_misspelt_key(tmp_path, job):
    for name in ["fencepost.service", "nightly.service", "nightly.timer"]:
        (tmp_path / name).write_text(installed(name, job))
    assert not complaints(tmp_path)

    misspelt = installed("nightly.service", job).replace("KillMode", "KilMode")
    (tmp_path / "nightly.service").write_text(misspelt)
    assert "KilMode" in complaints(tmp_path)


def test_sysusers_makes_the_servers_user(tmp_path, job):
    (tmp_path / "etc").mkdir()
    command = ["systemd-sysusers", "--dry-run", f"--root={tmp_path}", UNITS / "fencepost.sysusers"]
    said = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert f"Creating user '{service('fencepost.service', job)['User']}'" in said


def test_the_server_logs_no_key_and_stops_its_own_postgres(tmp_path, job):
    unit, port, log = service("fencepost.service", job), Port(), tmp_path / "journal"
    name, data_dir = unit["Environment"].replace("%S", str(tmp_path)).split("=")
    assert Path(data_dir) == tmp_path / unit["StateDirectory"]
    settings = {"PATH": os.environ["PATH"], name: data_dir, "FENCEPOST_LISTEN": port.address}
    settings["FENCEPOST_POSTGRES_BIN"] = os.environ.get("FENCEPOST_POSTGRES_BIN", "")

    with running(["sh", "-c", f"exec {unit['ExecStart']}"], log, env=settings) as server:
        eventually("it listens", port.is_served)
        assert http_code(f"http://{port.address}/readyz") == 200
        assert receivers_of_sigterm(unit, server.pid) == [server.pid]
        server.terminate()
        assert server.wait(PATIENCE_SECONDS) == 0

    assert (Path(data_dir) / "api-key").read_text().strip() not in log.read_text()
    assert "database system is shut down" in (Path(data_dir) / "postgres.log").read_text()


@pytest.mark.parametrize(
    ("change", "sigterms"),
    [({}, ["from run"]), ({"KillMode": "control-group"}, ["from run", "from outside"])],
    ids=["as shipped", "with systemd's default"],
)
def test_a_stop_reaches_the_job(change, sigterms, api, job):
    unit = service("nightly.service", job)
    unit.update(change)
    settings = {"FENCEPOST_URL": api.url, "FENCEPOST_API_KEY": api.key}

    with running(shlex.split(unit["ExecStart"]), job.log, env=settings) as run:
        job.await_line("started")
        for pid in receivers_of_sigterm(unit, run.pid):
            os.kill(pid, SIGTERM)
            job.await_line("from run")
        assert api.acquire("nightly")["status"] == "DENIED"
        run.send_signal(SIGWINCH)
        assert run.wait(PATIENCE_SECONDS) == 128 + SIGTERM

    assert job.sigterms() == sigterms
    assert api.acquire("nightly")["status"] == "GRANTED"
