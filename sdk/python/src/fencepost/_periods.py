"""The `run_id` of `once_per`. Every SDK makes the same id, so that they can share a job."""

import re
import time
from datetime import UTC, datetime, timedelta

from . import _values, _zone
from .errors import InvalidRequest

_HOUR, _DAY = 60, 24 * 60
_ALIASES = {
    "minute": "1m",
    "hour": "1h",
    "hourly": "1h",
    "daily": "day",
    "weekly": "week",
    "monthly": "month",
}
_CALENDAR = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}


def current_run_id(once_per: object) -> str:
    return run_id_at(once_per, time.time())


def run_id_at(once_per: object, timestamp: float) -> str:
    given = _values.name("once_per", once_per)
    if found := re.fullmatch(r"([0-9]+)\s*M", given.strip()):
        raise InvalidRequest(
            f'"{found[0]}" is not a period: M could mean minutes or months;'
            f" write {found[1]}m for minutes, or month.",
            field="once_per",
        )
    period = given.strip().lower()
    period = _ALIASES.get(period, period)
    if period in _CALENDAR:
        return datetime.fromtimestamp(timestamp, _zone.local()).strftime(_CALENDAR[period])

    minutes = _minutes(period, given)
    # Short periods use UTC, so that the hour that repeats when daylight saving ends gets its own
    # ids.
    now = datetime.fromtimestamp(timestamp, UTC if minutes <= _HOUR else _zone.local())
    # If daylight saving skips or repeats the start time, use the offset from before the change.
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    length = timedelta(minutes=minutes)
    start = (midnight + (now - midnight) // length * length).astimezone(UTC)
    count, unit = (minutes, "m") if minutes % _HOUR else (minutes // _HOUR, "h")
    text = f"{start:%Y-%m-%dT%H:%MZ}" if unit == "m" or start.minute else f"{start:%Y-%m-%dT%HZ}"
    return text if count == 1 else f"{text}/{count}{unit}"


def _minutes(period: str, given: str) -> int:
    found = re.fullmatch(r"([0-9]{1,6}) ?([mhd])", period)
    minutes = int(found[1]) * {"m": 1, "h": _HOUR, "d": _DAY}[found[2]] if found else 0
    if 0 < minutes < _DAY and _DAY % minutes == 0:
        return minutes
    advice = (
        "say 'day', which follows the local calendar"
        if minutes == _DAY
        else "give minute, hour, day, week, month, or minutes or hours that divide a day evenly,"
        " such as 15m or 6h"
    )
    raise InvalidRequest(f"once_per cannot be {given!r}: {advice}.", field="once_per")
