"""A table of numbers in a CSV file, as programs and spreadsheets write it."""

import csv
import io
import json
import re
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.paths import shown

_DELIMITERS = ",;\t|"
_WORDS = {"true": 1.0, "false": 0.0}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
#: A title and notes may stand above the header.
_MOST_ABOVE = 100


class Table(NamedTuple):
    """The columns that were asked for.

    Attributes:
        numbers: [rows, columns]. A column of labels holds a number for each distinct label.
        lines: [rows] the line of the file that each row is on.
        others: The names of the columns that were left out.
    """

    names: list[str]
    numbers: np.ndarray
    lines: np.ndarray
    others: list[str]


class _Numbers:
    """Reads cells, and notes which decimal marks they had."""

    def __init__(self) -> None:
        self.point = self.comma = self.grouped = ""

    def read(self, cell: str, where: Callable[[], str]) -> float:
        text = cell.strip().replace("\u2212", "-")
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            found = f"holds {brief(text)}" if text else "is empty"
            raise ValueError(
                f"{where()} {found}. Give a plain number, with no unit or thousands separator"
            ) from None
        mark = "grouped" if _GROUPED.fullmatch(text) else "comma" if "," in text else "point"
        if not getattr(self, mark) and ("," in text or "." in text):
            setattr(self, mark, f"{brief(text)} in {where()}")
        return number

    def require_one_reading(self) -> None:
        """A comma is a decimal mark only if no cell speaks against that, and one speaks for it."""
        if (self.comma and self.point) or (self.grouped and not self.comma):
            raise ValueError(
                f"{self.comma or self.grouped} may have a decimal comma or a thousands separator. "
                "Write all numbers with decimal points, and no separators"
            )


def _header(file: io.TextIOWrapper, marks: Callable[[str], bool]) -> tuple[list[str], str, int]:
    """The names, the delimiter and the line of the first row that has a name that `marks` it."""
    for number, line in zip(range(1, _MOST_ABOVE), file, strict=False):
        rows = [
            (next(csv.reader([line], delimiter=x, skipinitialspace=True), []), x)
            for x in _DELIMITERS
        ]
        cells, delimiter = max(rows, key=lambda row: len(row[0]))
        if len(cells) > 1 and any(marks(cell.strip()) for cell in cells):
            return [cell.strip() for cell in cells], delimiter, number
    raise ValueError(
        "it has no header with columns such as observation[0], action[0] and reward. Write it as "
        "`tfddpg eval --trajectories` does"
    )


def _rows(
    file: io.TextIOWrapper, header: list[str], delimiter: str, above: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        line = above + reader.line_num
        if any(cell.strip() for cell in cells[len(header) :]):
            raise ValueError(f"line {line} has {len(cells)} cells, and the header {len(header)}")
        if any(map(str.strip, cells)) and [cell.strip() for cell in cells] != header:
            yield line, cells + [""] * (len(header) - len(cells))


def _read(file: io.TextIOWrapper, wanted: Callable[[str], bool], labels: set[str]) -> Table:
    header, delimiter, above = _header(file, lambda x: wanted(x) and x.lower() not in labels)
    places = {name: place for place, name in enumerate(header) if wanted(name)}
    for name in [name for name in places if header.count(name) > 1]:
        raise ValueError(f"it has two columns named {name}. Keep one")
    values, lines, numbers = array("d"), array("q"), _Numbers()
    codes = {name: dict[str, int]() for name in places if name.lower() in labels}
    for line, cells in _rows(file, header, delimiter, above):
        lines.append(line)
        for name, place in places.items():
            if name in codes:
                if not (label := cells[place].strip()):
                    raise ValueError(
                        f"line {line}, column {name} is empty. Fill it in on every line, or "
                        "delete the column"
                    )
                values.append(codes[name].setdefault(label, len(codes[name])))
            else:
                values.append(numbers.read(cells[place], lambda: f"line {line}, column {name}"))  # noqa: B023
    numbers.require_one_reading()
    others = [name for name in header if name and name not in places]
    table = np.frombuffer(values).reshape(len(lines), len(places))
    return Table(list(places), table, np.frombuffer(lines, np.int64), others)


def read_table(path: Path, wanted: Callable[[str], bool], labels: set[str]) -> Table:
    """The `wanted` columns, of which those with the names in `labels` hold any text."""
    try:
        with path.open("rb") as raw:
            encoding = json.detect_encoding(raw.peek(4))
            return _read(io.TextIOWrapper(raw, encoding, "replace", newline=""), wanted, labels)
    except OSError as error:
        raise InputError(f"Cannot read the log {shown(path)}: {error.strerror}.") from None
    except (ValueError, csv.Error) as error:
        raise InputError(f"Cannot read the log {shown(path)}: {error}.") from None
