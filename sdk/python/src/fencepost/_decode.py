"""Turns reply bodies into the dataclasses of `models`, ignoring fields added by newer servers."""

import dataclasses
import functools
import types
import typing
from datetime import datetime
from typing import Any, TypeVar

T = TypeVar("T")

_field_types = functools.cache(typing.get_type_hints)


def decode(model: type[T], body: Any) -> T:
    """Raises TypeError or ValueError if the body does not fit the model."""
    decoded: T = _convert(model, body)
    return decoded


def _convert(kind: Any, value: Any) -> Any:
    if kind is Any:
        return value
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _convert(arguments[0], value)
    if origin is list:
        return [_convert(arguments[0], item) for item in _expect(list, value)]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        body = _expect(dict, value)
        known = _field_types(kind).items()
        return kind(**{name: _convert(hint, body[name]) for name, hint in known if name in body})
    if kind is datetime:
        return datetime.fromisoformat(value)
    if kind is int and isinstance(value, str):
        return int(value)  # Tokens travel as decimal strings.
    return _expect(str if origin is typing.Literal else origin or kind, value)


def _expect(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, got {type(value).__name__}")
    return value
