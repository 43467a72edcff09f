"""Runs a transaction on any supported connection. Each driver handles autocommit differently."""

import importlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from typing import Any, Literal, TypeAlias

from .errors import FencepostError, Unsupported

Dialect: TypeAlias = Literal["Postgres", "MySQL", "SQLite"]
# Takes a statement with `%s` for each value.
Execute: TypeAlias = Callable[[str, tuple[object, ...]], object]

_DRIVERS: dict[str, Dialect] = {
    "psycopg": "Postgres",
    "psycopg2": "Postgres",
    "pymysql": "MySQL",
    "MySQLdb": "MySQL",
    "sqlite3": "SQLite",
}

# Maps the id of each connection inside `_outermost` to the errors that its inner blocks raised.
_in_transaction: dict[int, list[BaseException]] = {}


@contextmanager
def transaction(db: Any) -> Iterator[tuple[Dialect, Execute]]:
    if inspect.iscoroutinefunction(getattr(db, "commit", None)):
        raise Unsupported("`fenced` needs a connection that blocks. Call the guard's SQL yourself.")
    packages = _packages(db)
    execute: Execute
    scope: AbstractContextManager[object]
    if "django" in packages and hasattr(db, "ensure_connection"):
        db.ensure_connection()
        dialect, execute = _dialect(db.connection), partial(_execute, db)
        scope = importlib.import_module("django.db.transaction").atomic(using=db.alias)
    elif "sqlalchemy" in packages and hasattr(db, "commit"):
        connection = db if hasattr(db, "exec_driver_sql") else db.connection()
        driver = connection.connection.dbapi_connection
        dialect = _dialect(driver)
        execute = _with_placeholders(connection.exec_driver_sql, dialect)
        if _autocommits(driver, dialect):
            raise Unsupported("SQLAlchemy opens no transaction at the isolation level AUTOCOMMIT.")
        # Not the driver's connection, which the commit hands to the pool's next user.
        scope = _outermost(connection, db.commit, db.rollback)
    else:
        dialect = _dialect(db)
        execute = _with_placeholders(partial(_execute, db), dialect)
        is_psycopg = "psycopg" in packages
        scope = _psycopg_transaction(db) if is_psycopg else _driver_transaction(db, dialect)
    with scope:
        yield dialect, execute


def _packages(value: object) -> set[str]:
    """The packages of the value's class and its bases. `__class__` sees through tracing proxies."""
    return {kind.__module__.partition(".")[0] for kind in value.__class__.__mro__}


def _dialect(driver: object) -> Dialect:
    if hasattr(driver, "commit"):
        for package in _packages(driver) & _DRIVERS.keys():
            return _DRIVERS[package]
    raise Unsupported(
        f"`fenced` cannot use a {type(driver).__module__}.{type(driver).__name__}. Give it a"
        f" connection of {', '.join(_DRIVERS)} or Django, or SQLAlchemy's session or connection."
    )


def _execute(db: Any, statement: str, values: tuple[object, ...] = ()) -> None:
    with closing(db.cursor()) as cursor:
        cursor.execute(statement, values)


def _with_placeholders(execute: Execute, dialect: Dialect) -> Execute:
    """Rewrites the `%s` placeholders as `?` for SQLite's driver."""
    if dialect != "SQLite":
        return execute
    return lambda statement, values: execute(statement.replace("%s", "?"), values)


def _autocommits(driver: Any, dialect: Dialect) -> bool:
    """Whether a transaction needs an explicit BEGIN."""
    match dialect:
        case "Postgres":
            return bool(driver.autocommit)
        case "MySQL":
            return bool(driver.get_autocommit())
        case "SQLite":
            explicit = driver.isolation_level is None or getattr(driver, "autocommit", 0) is True
            return explicit and not driver.in_transaction


@contextmanager
def _outermost(
    connection: object, commit: Callable[[], object], rollback: Callable[[], object]
) -> Iterator[None]:
    """Commits or rolls back only in the outermost block.

    A commit in an inner block would leave the rest of the outer block unfenced.
    """
    if id(connection) in _in_transaction:
        try:
            yield
        except BaseException as error:
            _in_transaction[id(connection)].append(error)
            raise
        return
    inner_errors = _in_transaction[id(connection)] = []
    try:
        yield
        # After an inner error the database may have rolled back, and a commit would not say so.
        if inner_errors:
            why = "An inner `fenced` block failed, so nothing was committed."
            raise FencepostError(why) from inner_errors[0]
        commit()
    except BaseException:
        with suppress(Exception):  # The first error says more, such as why the connection broke.
            rollback()
        raise
    finally:
        del _in_transaction[id(connection)]


def _driver_transaction(db: Any, dialect: Dialect) -> AbstractContextManager[None]:
    if id(db) in _in_transaction or not _autocommits(db, dialect):
        return _outermost(db, db.commit, db.rollback)
    # In autocommit mode, the `commit` of some drivers does nothing.
    _execute(db, "BEGIN")
    return _outermost(db, partial(_execute, db, "COMMIT"), partial(_execute, db, "ROLLBACK"))


@contextmanager
def _psycopg_transaction(db: Any) -> Iterator[None]:
    with db.transaction():
        yield
    # If a transaction was already open, the block above was only a savepoint, so commit now. Inside
    # the caller's own `transaction()`, psycopg refuses the commit, and the caller's block commits.
    try:
        db.commit()
    except db.ProgrammingError as error:
        if error.sqlstate is not None:
            raise
