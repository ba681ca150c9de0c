"""A log's column of times, as numbers whose differences are durations."""

import re
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

import numpy as np
from dateutil import parser

from tfddpg.core.errors import brief

_DAY_AND_CLOCK = re.compile(r"(.*?)[ T,_]*(\d{1,2}:\d\d.*)?")
#: A date, with or without a time of day, that has no separators.
COMPACT = re.compile(r"(20\d\d(?:0[1-9]|1[012])[0-3]\d)(?:([012]\d)([0-5]\d)([0-5]\d)?)?")
_DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _seconds(text: str, first: str) -> float:
    first = "year" if re.match(r"\d{4}", text) else first
    order: dict[str, Any] = {"dayfirst": first == "day", "yearfirst": first == "year"}
    return float(parser.parse(text, default=_EPOCH, **order).timestamp()) if text else 0


def _day_and_clock(text: str) -> tuple[str, str]:
    text = " ".join(text.split())
    if found := COMPACT.fullmatch(text):
        return found[1], ":".join(filter(None, found.groups()[1:]))
    if not (text and (found := _DAY_AND_CLOCK.fullmatch(text))):
        raise ValueError
    return found[1], found[2] or ""


def read_times(texts: list[str], lines: np.ndarray) -> np.ndarray:
    """Seconds. A date such as 03/04/26 is read in the way that makes the log shortest.

    Times of day alone go on over midnight.
    """
    readings, is_dated = [], False
    for first in ("month", "day", "year"):
        seconds, times = cache(partial(_seconds, first=first)), []
        for text, line in zip(texts, lines, strict=True):
            try:
                day, clock = _day_and_clock(text)
                times.append(seconds(day) + seconds(clock))
                is_dated |= bool(day)
            except (ValueError, OverflowError):
                raise ValueError(
                    f"the time in line {line} is {brief(text)}. Write it as 2026-03-01 14:30:00, "
                    "or leave its column out with dataset_columns.ignore"
                ) from None
        readings.append(np.array(times))
    return min(readings, key=np.ptp) if is_dated else np.unwrap(readings[0], period=_DAY)
