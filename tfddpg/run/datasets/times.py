"""A log's column of times, as numbers whose differences are durations."""

import re
from datetime import UTC, datetime
from functools import cache, partial

import numpy as np
from dateutil import parser

from tfddpg.core.errors import brief

_DAY_AND_CLOCK = re.compile(r"(.*?)[ T,_]*(\d{1,2}:\d\d.*)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _seconds(text: str, day_first: bool) -> float:
    day_first = day_first and not re.match(r"\d{4}", text)
    return parser.parse(text, default=_EPOCH, dayfirst=day_first).timestamp() if text else 0


def read_times(texts: list[str], lines: np.ndarray) -> np.ndarray:
    """Seconds. A date such as 03/04/2026 is read in the way that makes the log shortest."""
    readings = []
    for day_first in (False, True):
        seconds, times = cache(partial(_seconds, day_first=day_first)), []
        for text, line in zip(texts, lines, strict=True):
            parts = _DAY_AND_CLOCK.fullmatch(" ".join(text.split()))
            try:
                if not (parts and parts[0]):
                    raise ValueError
                times.append(seconds(parts[1]) + seconds(parts[2] or ""))
            except (ValueError, OverflowError):
                raise ValueError(
                    f"the time in line {line} is {brief(text)}. Write it as 2026-03-01 14:30:00, "
                    "or leave its column out with dataset_columns.ignore"
                ) from None
        readings.append(np.array(times))
    return min(readings, key=np.ptp)
