"""Turns the values that callers pass into what the API takes, or says why it cannot."""

import enum
import json
import os
import uuid
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from .errors import InvalidRequest

# Fields that are read back later. Their values are not converted, so they must already be JSON.
_STORED_AS_GIVEN = ("data", "result")


Mode: TypeAlias = Literal["exclusive", "semaphore", "shared"]
Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Unchanged(enum.Enum):
    """The default of an argument for which None means "remove"."""

    UNCHANGED = "unchanged"

    def __repr__(self) -> str:
        return "<unchanged>"


class UnusableValue(InvalidRequest, TypeError, ValueError):
    """Also a TypeError and a ValueError, since callers may catch those for a bad value."""


def name(field: str, value: object) -> str:
    """The text of a name or id: a string, or a value with a text form, such as a UUID or Path."""
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    if isinstance(value, str):
        text = "".join(value)  # For a member of a string enum, `str` gives the member's name.
    elif isinstance(value, bytes | bytearray) or not _has_text_form(value):
        raise UnusableValue(f"{field} must be text, not {type(value).__name__}.", field=field)
    else:
        text = str(value)
    _encoded(field, text)
    return text


def names(field: str, values: object) -> list[str]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InvalidRequest(f"{field} must be a list, not one value.", field=field)
    return [name(field, each) for each in values]


def paths(value: Paths | None) -> list[str] | None:
    if value is None:
        return None
    return names("paths", [value] if isinstance(value, str | bytes | os.PathLike) else value)


def optional_name(field: str, value: object) -> str | None:
    return None if value is None else name(field, value)


def switch(field: str, value: object) -> bool:
    """Reads a boolean. It parses text too, since the string "false" would count as true."""
    word = str(value).strip().lower()
    if word not in ("true", "1", "false", "0", "none", ""):
        raise UnusableValue(f"{field} must be True or False.", field=field)
    return word in ("true", "1")


def seconds(field: str, value: Any) -> float:
    if not hasattr(value, "__float__"):
        kind = type(value).__name__
        raise UnusableValue(f"{field} must be a number of seconds, not {kind}.", field=field)
    return float(value)


def json_object(fields: dict[str, Any]) -> bytes:
    members = (b'"%b":%b' % (key.encode(), _encoded(key, value)) for key, value in fields.items())
    return b"{%b}" % b",".join(members)


def _has_text_form(value: object) -> bool:
    return type(value) in (int, float) or any(
        "__str__" in vars(kind) for kind in type(value).__mro__[:-1]
    )


def _encoded(field: str, value: object) -> bytes:
    def convert(other: object) -> object:
        if isinstance(other, Mapping):
            return dict(other)
        if isinstance(other, uuid.UUID | os.PathLike) and field not in _STORED_AS_GIVEN:
            return name(field, other)
        raise TypeError(f"JSON has no {type(other).__name__}, so convert it first")

    try:
        return json.dumps(
            value, separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=convert
        ).encode()
    except (TypeError, ValueError, RecursionError) as error:
        why = "JSON has no NaN or infinity" if "Out of range float" in str(error) else error
        raise UnusableValue(f"{field} cannot be sent: {why}.", field=field) from None
