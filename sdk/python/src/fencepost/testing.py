"""A real server for your own tests. With pytest, use the fixture `fencepost_project`."""

import json
import os
import subprocess
import uuid
from typing import Self

from ._client import Client
from ._keeping import report_revoked
from .errors import ConfigurationError

_COMMAND_SECONDS = 120


class Project:
    """An empty project with no limit on its units. `api_key` is an admin key."""

    def __init__(self, url: str, api_key: str) -> None:
        self.url = url
        self.api_key = api_key
        self.client = Client(url, api_key)

    def lose(self, resource: str) -> None:
        """Ends every lease on a resource, and frees it for a successor.

        A hold in this process, through any client, is lost when this returns. Any other holder
        finds out at its next call. Raises `AssertionError` if nobody holds the resource.
        """
        for lease_id in self._revoke_all(resource):
            report_revoked(lease_id)

    def lose_silently(self, resource: str) -> None:
        """As `lose`, but no holder is told. It goes on like a worker that was paused."""
        self._revoke_all(resource)

    def _revoke_all(self, resource: str) -> list[str]:
        # A resource has at most 1,000 holders, and its name sorts before the longer ones.
        leases = self.client.list_leases(prefix=resource, limit=1000).leases
        lease_ids = [one.lease_id for one in leases if one.resource == resource and one.lease_id]
        if not lease_ids:
            raise AssertionError(f"Nobody holds {resource!r}, so there is no lease to lose.")
        for lease_id in lease_ids:
            self.client.revoke(lease_id, reason="a test", immediate=True)
        return lease_ids

    def close(self) -> None:
        self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class TemporaryServer:
    """Runs `fencepost serve --temporary`, which also stops by itself when this process ends.

    The program is FENCEPOST_BIN, or else `fencepost` on the PATH.
    """

    def __init__(self) -> None:
        self._program = os.environ.get("FENCEPOST_BIN") or "fencepost"
        if os.sep in self._program:  # A test may change the working directory.
            self._program = os.path.abspath(self._program)
        command = [self._program, "serve", "--temporary", "--log-level", "warn"]
        try:
            # In a session of its own, so that after Ctrl-C the holds can still be released.
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise ConfigurationError(
                f"Cannot run {self._program} ({error.strerror}): install Fencepost, or set"
                " FENCEPOST_BIN to the program."
            ) from None
        assert self._process.stdout
        with self._process.stdout as output:
            line = output.readline()
        if not line:
            raise ConfigurationError(
                f"The temporary Fencepost server ended with code {self._process.wait()}."
                " Its reason is on standard error."
            )
        started = json.loads(line)
        self.url: str = started["url"]
        self.data_dir: str = started["data_dir"]

    def new_project(self) -> Project:
        # These name the developer's own database.
        env = os.environ | {"DATABASE_URL": "", "FENCEPOST_DATABASE_URL": ""}
        command = [self._program, "admin", "project", "create", f"test-{uuid.uuid4()}", "--json"]
        command += ["--data-dir", self.data_dir]
        created = subprocess.check_output(command, env=env, timeout=_COMMAND_SECONDS)
        return Project(self.url, json.loads(created)["api_key"])

    def close(self) -> None:
        """Stops the server, which deletes its data."""
        self._process.terminate()
        self._process.wait(_COMMAND_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
