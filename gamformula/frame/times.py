"""Dates and durations as days, and back again."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from gamformula.arrays import Array
from gamformula.errors import DataError
from gamformula.frame.vectors import Vector

_MICROSECONDS_A_DAY = 86_400e6


def read_dates(values: Any) -> Vector:
    """Count days from 1970-01-01, as R does for a Date. float64 then resolves this century to a microsecond."""
    dates = pd.DatetimeIndex(values)
    instants = (dates if dates.tz is None else dates.tz_convert(None)).to_numpy()
    return Vector("date", _days(instants - np.datetime64(0, "s")), zone=_zone_name(dates.tz))


def read_date_objects(values: pd.Series, name: str) -> Vector:
    """Read Python dates and datetimes, which may each have a time zone of their own."""
    zones = {getattr(value, "tzinfo", None) for value in values.dropna()}
    if None in zones and len(zones) > 1:
        raise DataError(f"{name} mixes times with and without a time zone. Give them all one, with pd.to_datetime.")
    return read_dates(pd.to_datetime(values, utc=len(zones) > 1))


def read_durations(values: Any) -> Vector:
    return Vector("duration", _days(pd.TimedeltaIndex(values).to_numpy()))


def parse_dates(text: Vector, name: str, pattern: str = "ISO8601", zone: str | None = None) -> Vector:
    """Read text as dates, in `zone` unless the text names its own."""
    levels = text.present_levels()
    try:
        dates = pd.to_datetime(pd.Index(levels, dtype=object), format=pattern, errors="coerce")
        dates = dates.tz_localize(zone) if dates.tz is None else dates
    except (ValueError, TypeError, re.error) as error:
        raise DataError(f"{name} cannot read these dates: {error}") from None
    if dates.hasnans:
        example = levels[int(dates.isna().argmax())]
        raise DataError(
            f'{name} cannot read {example!r} as a date. Use year-month-day, or as.Date(x, format="%d/%m/%Y").'
        )
    parsed = read_dates(dates)
    days = dict(zip(levels, parsed.values, strict=True))
    return Vector(
        "date", text.per_level((days.get(each, np.nan) for each in text.levels), np.nan, float), zone=parsed.zone
    )


def restore_times(days: Array, type: str, zone: str | None) -> pd.Index:
    """Turn days back into dates or durations, to the nearest microsecond."""
    # Whole days are split off first, because the product with a day's microseconds would round.
    whole = np.floor(days)
    durations = whole.astype("timedelta64[D]") + np.round((days - whole) * _MICROSECONDS_A_DAY).astype(
        "timedelta64[us]"
    )
    if type == "duration":
        return pd.TimedeltaIndex(durations)
    dates = pd.DatetimeIndex(np.datetime64(0, "us") + durations)
    return dates if zone is None else dates.tz_localize("UTC").tz_convert(zone)


def _days(durations: Array) -> Array:
    return durations / np.timedelta64(1, "D")


def _zone_name(zone: datetime.tzinfo | None) -> str | None:
    """Return a name that pandas can read back; UTC for a zone that has none."""
    if zone is None:
        return None
    if isinstance(zone, datetime.timezone):
        return datetime.timezone(zone.utcoffset(None)).tzname(None)
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"
