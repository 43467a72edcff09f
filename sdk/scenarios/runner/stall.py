"""Keeps a resource's row locked, as a stuck transaction would."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import PIPE

_LOCK = """
begin;
select count(*) from (
    select from fencepost.resources
    where (project_id, name) = (select project_id, resource from fencepost.leases where id = :'id')
    for update
) locked;
"""


@contextmanager
def stalled_row(database_url: str, lease_id: str) -> Iterator[None]:
    """Locks the row of that lease's resource."""
    options = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"]
    command = ["psql", *options, f"--set=id={lease_id}", database_url]
    # psql ends the transaction when its input closes, even if this process dies.
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as psql:
        assert psql.stdin and psql.stdout
        psql.stdin.write(_LOCK)
        psql.stdin.flush()
        assert psql.stdout.readline() == "1\n", "the row was not locked"
        yield
