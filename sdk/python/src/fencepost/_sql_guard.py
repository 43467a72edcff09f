"""A transaction behind the guard of Postgres, MySQL or SQLite."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _values
from ._fencing import refusal, slot_to_fence
from ._lease import BaseLease
from ._transactions import Dialect, transaction
from .errors import InvalidRequest

_GUARD: dict[Dialect, str] = {
    "Postgres": "SELECT fencepost_guard(%s, %s, %s)",
    "MySQL": "CALL fencepost_guard(%s, %s, %s)",
    "SQLite": "INSERT INTO fencepost_guard (resource, token, slot) VALUES (%s, %s, %s)",
}
_GUARD_ALL_SLOTS: dict[Dialect, str] = {
    "Postgres": "SELECT fencepost_guard_all_slots(%s, %s)",
    "MySQL": "CALL fencepost_guard_all_slots(%s, %s)",
    "SQLite": "INSERT INTO fencepost_guard_all_slots (resource, token) VALUES (%s, %s)",
}


@contextmanager
def fenced(
    db: Any, lease: BaseLease, *, paths: _values.Paths | None = None, name: str | None = None
) -> Iterator[None]:
    """Runs the block in a transaction that has passed the guard, and commits it.

    `db` is a connection of a DB-API driver or of Django, or SQLAlchemy's session or connection.
    `paths` are the files of a tree that the block writes. `name` replaces the lease's resource as
    the name of the fence. If the guard refuses, the block does not run and `Stale` is raised.
    """
    fences = _fences(lease, _values.paths(paths), name)
    token, refused = lease.fencing_token, None
    try:
        with transaction(db) as (dialect, execute):
            try:
                for fence, slot in fences:
                    if slot is None:
                        execute(_GUARD_ALL_SLOTS[dialect], (fence, token))
                    else:
                        execute(_GUARD[dialect], (fence, token, slot))
            except Exception as error:
                refused = error if _is_stale(error) else None
                raise
            lease._tenure.raise_if_too_late()
            yield
    except Exception:
        # The rollback can raise an error of its own: MySQL's guard leaves no savepoint to go to.
        if refused is None:
            raise
    if refused:
        # After the rollback, so that no lock is held during the report.
        raise refusal(lease, dialect) from refused


def _fences(
    lease: BaseLease, paths: list[str] | None, name: str | None
) -> list[tuple[str, int | None]]:
    """Each fence's name and slot. All holders use the same order, so that they cannot deadlock."""
    slot = slot_to_fence(lease)
    name = lease.resource if name is None else _values.name("name", name)
    if paths and slot is not None:
        raise InvalidRequest("A semaphore's slot covers no paths.", field="paths")
    if lease.paths and not paths:
        raise InvalidRequest(
            "This lease holds only some paths: give the files that you write as `paths`.",
            field="paths",
        )
    whole = [] if lease.paths else [(name, slot)]
    files = sorted({_covered_file(lease, path) for path in paths or ()})
    return whole + [(f"{name}/{file}", 0) for file in files]


def _covered_file(lease: BaseLease, path: str) -> str:
    """Normalizes a path as the server does, so that each file has only one fence."""
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    file = "/".join(part for part in parts if part not in ("", "."))
    if not parts[0] or parts[-1] in ("", ".") or ".." in parts or "*" in file:
        raise InvalidRequest(f"{path!r} must name one file, from the tree's root.", field="paths")
    if not any(held == "." or f"{file}/".startswith(f"{held}/") for held in lease.paths or ["."]):
        raise InvalidRequest(f"The lease's paths do not cover {file!r}.", field="paths")
    return file


def _is_stale(error: BaseException) -> bool:
    # Django and SQLAlchemy raise an error of their own from the driver's.
    return "FENCEPOST_STALE:" in str(error) or any(
        getattr(each, attribute, None) == "FP001"
        for each in (error, error.__cause__)
        for attribute in ("sqlstate", "pgcode")
    )
