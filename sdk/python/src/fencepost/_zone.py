"""This host's time zone. Every SDK reads it by the same rules, so all make the same run ids."""

import os
import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from .errors import ConfigurationError

_SYSTEM_ZONE = "/etc/localtime"
_UTC = re.compile(r"((Etc/)?(UTC|GMT))?", re.IGNORECASE)
# A fixed POSIX offset, such as JST-9. Daylight saving rules are refused, since not every SDK can
# apply them.
_OFFSET = re.compile(r"(?:[A-Za-z]{3,}|<[\w+-]{3,}>)([+-]?)([01]?\d|2[0-3])(?::([0-5]\d))?")


def local() -> tzinfo | None:
    """Returns None, for the system's default, if there is no TZ and no zone file, as on Windows."""
    text = os.environ.get("TZ")
    if text is None and not os.path.lexists(_SYSTEM_ZONE):
        return None
    try:
        return _read(_SYSTEM_ZONE if text is None else text.removeprefix(":"))
    except (OSError, ValueError, LookupError):
        source = _SYSTEM_ZONE if text is None else f"TZ is {text!r}, which"
        raise ConfigurationError(
            f"Cannot tell the local time: {source} is not a time zone that can be read here."
            " Set TZ to a name such as Europe/London, and install tzdata."
        ) from None


def _read(text: str) -> tzinfo:
    if not text.startswith("/"):
        return _named(text)
    try:
        with open(text, "rb") as file:
            return ZoneInfo.from_file(file)
    except FileNotFoundError:  # An image without tzdata may still have the link.
        return _named(os.readlink(text).rsplit("zoneinfo/", 1)[1])


def _named(name: str) -> tzinfo:
    if _UTC.fullmatch(name):
        return UTC
    if found := _OFFSET.fullmatch(name):
        # In POSIX, a positive offset is west of Greenwich.
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(offset if found[1] == "-" else -offset)
    return ZoneInfo(name)
