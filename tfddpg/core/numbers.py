"""Typed values that would silently be read as another number."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.'\u2019\s]\d{3})+")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
#: A comma that cannot be between two items, since the second begins with a zero.
SPLIT_NUMBER = re.compile(r"(?<![\d.])\d+(,\d{3})*,0\d+(,\d{3})*(?!\d)")


class MaybeThousands(float):
    """A number typed like `100.000`. That is a hundred, or in much of the world 100000."""

    def __repr__(self) -> str:
        return f"{self:.3f}"


def read_float(text: str) -> float:
    """`float(text)`, which remembers if the text can be read in two ways."""
    return MaybeThousands(text) if _THOUSANDS.fullmatch(text) else float(text)


def one_or_several(number: str) -> str:
    """The question to ask about digits with commas between."""
    items = ", ".join(str(int(item)) for item in number.split(","))
    ways = [number.replace(",", "")] if _GROUPED.fullmatch(number) else []
    if not ways and _DECIMAL_COMMA.fullmatch(number):
        ways = [number.replace(",", ".")]
    return f"{number} may be one number or several, so write {' or '.join([*ways, f'[{items}]'])}"


def how_to_write(value: object, whole: bool) -> str:
    """Advice, with a space before it, on text that is a number in another spelling. Or nothing."""
    text = str(value).strip() if isinstance(value, str | MaybeThousands) else ""
    ways = [re.sub(r"[^-\d]", "", text)] if _GROUPED.fullmatch(text) else []
    if not whole and _DECIMAL_COMMA.fullmatch(text):
        ways.append(text.replace(",", "."))
    return f" Write {' or '.join(ways)}." if ways else ""


def require_as_meant(given: Any, read: Any) -> None:
    """Raise `ValueError` if a switch has become a number, or thousands have become ones."""
    if isinstance(read, list | tuple):
        items = given.split(",") if isinstance(given, str) else given
        items = items if isinstance(items, list | tuple | np.ndarray) else [items]
        for pair in zip(items, read, strict=False):
            require_as_meant(*pair)
    elif isinstance(read, Mapping) and isinstance(given, Mapping):
        for key in read.keys() & given.keys():
            require_as_meant(given[key], read[key])
    elif type(read) in (int, float) and isinstance(given, bool | np.bool_):
        raise ValueError("input should hold numbers, and not true or false")
    elif type(read) is int and isinstance(given, MaybeThousands | str):
        text = given.strip() if isinstance(given, str) else repr(given)
        if _THOUSANDS.fullmatch(text):
            raise ValueError(f"{text} can be read in two ways, so write {read * 1000} or {read}")
