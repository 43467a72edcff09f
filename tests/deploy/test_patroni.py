"""The scripts of deploy/patroni. scripts/checks/patroni runs a cluster from what they make."""

import os
import subprocess

import pytest

from processes import DEPLOY

SHIPPED = DEPLOY / "patroni"
ADDRESSES = ["127.0.0.11", "127.0.0.12", "127.0.0.13"]


def configure(folder, addresses=ADDRESSES):
    command = [SHIPPED / "configure", folder, *addresses]
    return subprocess.run(command, capture_output=True, text=True)


def install(folder, root, patroni="4.0.10", etcd="3.5.16"):
    """With stand-ins that only say their versions."""
    for program, line in [("patroni", f"patroni {patroni}"), ("etcd", f"etcd Version: {etcd}")]:
        (root / program).write_text(f"#!/bin/sh\necho {line}\n")
        (root / program).chmod(0o755)
    variables = {"PATH": f"{root}:{os.environ['PATH']}", "DESTDIR": root}
    return subprocess.run([folder / "install"], env=variables, capture_output=True, text=True)


def passwords(host):
    lines = (host / "patroni.env").read_text().splitlines()
    return {line.split("=")[1] for line in lines if "PASSWORD=" in line}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    configure(folder).check_returncode()
    return folder / "db1"


def test_the_shipped_files_have_no_password_and_are_not_installed(tmp_path):
    assert not passwords(SHIPPED)
    assert "run configure first" in install(SHIPPED, tmp_path).stderr
    assert not (tmp_path / "etc").exists()


def test_each_cluster_has_its_own_secrets_and_keeps_them(host, tmp_path):
    configure(tmp_path).check_returncode()
    first = passwords(tmp_path / "db1"), (tmp_path / "ca.crt").read_text()
    assert len(first[0] | passwords(host)) == 4
    configure(tmp_path).check_returncode()
    assert (passwords(tmp_path / "db2"), (tmp_path / "ca.crt").read_text()) == first


def test_only_its_owner_can_read_a_secret(host, tmp_path):
    install(host, tmp_path).check_returncode()
    for folder in [host.parent, tmp_path / "etc"]:
        texts = {file: file.read_text() for file in folder.rglob("*") if file.is_file()}
        secrets = [file for file in texts if "PRIVATE" in texts[file] or "PASSWORD=" in texts[file]]
        assert {file.stat().st_mode & 0o777 for file in secrets} == {0o600}


@pytest.mark.parametrize("last", [[], ["db3"], ["127.0.0.256"], ADDRESSES[:1]])
def test_wrong_addresses_are_refused(last, tmp_path):
    assert configure(tmp_path, ADDRESSES[:2] + last).returncode == 2
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("old", [{"patroni": "3.0.2"}, {"etcd": "3.5.9"}])
def test_a_version_that_can_lose_commits_is_refused(old, host, tmp_path):
    assert "lacks commits" in install(host, tmp_path, **old).stderr
    assert not (tmp_path / "etc").exists()


def test_a_host_keeps_its_data_and_its_version_of_postgres(host, tmp_path):
    data = tmp_path / "var/lib/postgresql/fencepost"
    data.mkdir(parents=True)
    (data / "PG_VERSION").write_text("14\n")
    install(host, tmp_path).check_returncode()
    settings = tmp_path / "etc/patroni_env.conf"
    assert "=/usr/lib/postgresql/14/bin\n" in settings.read_text()

    settings.write_text("PATRONI_POSTGRESQL_DATA_DIR=/srv/leases\n")
    assert "data is in /srv/leases" in install(host, tmp_path).stderr
    assert "/srv/leases" in settings.read_text()
