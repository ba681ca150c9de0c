"""A table of numbers in a CSV file, as programs and spreadsheets write it."""

import csv
import io
import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.paths import shown
from tfddpg.run.datasets.times import COMPACT, read_times

_DELIMITERS = ",;\t|"
_WORDS = {"true": 1.0, "false": 0.0}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
#: A title and notes may stand above the header.
_MOST_ABOVE = 100
#: The rows that show what kind of values each column has.
_SAMPLE = 10_000


class Choice(NamedTuple):
    """The columns to read.

    Attributes:
        places: By the name that each is to have.
        labels: The names of those that hold any text.
        time: The places of a time, or of a date and a time of day.
    """

    places: dict[str, int]
    labels: set[str]
    time: list[int]


class Chooser(Protocol):
    """Knows what the names in a header mean."""

    def marks_the_header(self, name: str) -> bool:
        """Whether a row with this cell is the header."""

    def __call__(self, header: list[str], sample: list[Sequence[str]]) -> Choice:
        """The columns to read, by the first cells of each. Raises `ValueError` if none do."""


class Table(NamedTuple):
    """The columns that were chosen.

    Attributes:
        columns: By name, with any `time`. One of labels holds a number for each distinct label.
        lines: The line of the file that each row is on.
        time_name: What the header calls the time.
        names: What it calls each of the others.
    """

    columns: dict[str, np.ndarray]
    lines: np.ndarray
    time_name: str
    names: dict[str, str]


def as_number(cell: str) -> float:
    """Raises `ValueError` unless the cell holds one, or true or false."""
    return _Numbers().read(cell)


def is_number(cell: str) -> bool:
    """Whether it does."""
    with suppress(ValueError):
        as_number(cell)
        return True
    return False


def begins_as_a_number(cell: str) -> bool:
    """Whether a cell is meant for one, even if it has a unit or separators."""
    return bool(re.match(r"\s*[-+(\u2212]?[.,]?\d", cell)) or is_number(cell)


def typical(cells: Iterable[str]) -> str:
    """A cell of the kind that most of those that are not empty have."""
    numeric: list[str] = []
    others: list[str] = []
    for cell in filter(str.strip, cells):
        (numeric if begins_as_a_number(cell) else others).append(cell)
    most = numeric if len(numeric) >= len(others) else others
    return most[0] if most else ""


class _Numbers:
    """Reads cells, and notes which decimal marks they had."""

    def __init__(self) -> None:
        self.point = self.comma = self.grouped = ""

    def read(self, cell: str, line: int = 0, column: str = "") -> float:
        text = cell.strip().replace("\u2212", "-")
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            found = f"holds {brief(text)}" if text else "is empty"
            raise ValueError(
                f"line {line}, column {column} {found}. Give a plain number, with no unit or "
                "thousands separator, or delete the row. dataset_columns.ignore leaves out a "
                "column that is not needed"
            ) from None
        mark = "grouped" if _GROUPED.fullmatch(text) else "comma" if "," in text else "point"
        if not getattr(self, mark) and ("," in text or "." in text):
            setattr(self, mark, f"{brief(text)} in line {line}, column {column}")
        return number

    def read_row(
        self, cells: list[str], places: Iterable[int], line: int, header: list[str]
    ) -> list[float]:
        """Those of a row. Once a decimal point has been noted, plain numbers add nothing."""
        if self.point:
            with suppress(ValueError):
                return [float(cells[place]) for place in places]
        return [self.read(cells[place], line, header[place]) for place in places]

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
        "it has no header with columns such as observation[0], action[0] and reward. Say which "
        'columns are what, as in --set "dataset_columns.action=Valve"'
    )


def _rows(
    file: io.TextIOWrapper, header: list[str], delimiter: str, above: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        line = above + reader.line_num
        if any(cell.strip() for cell in cells[len(header) :]):
            raise ValueError(f"line {line} has {len(cells)} cells, and the header {len(header)}")
        is_header = cells and cells[0].strip() == header[0] and [*map(str.strip, cells)] == header
        if any(map(str.strip, cells)) and not is_header:
            yield line, cells + [""] * (len(header) - len(cells))


def _read(file: io.TextIOWrapper, choose: Chooser) -> Table:
    header, delimiter, above = _header(file, choose.marks_the_header)
    rows = _rows(file, header, delimiter, above)
    first = next(rows, None)
    if first and not any(map(is_number, first[1])):
        notice(f"line {first[0]} of the log holds no number, so it is taken for the units.")
        first = next(rows, None)
    if not first:
        raise ValueError("it has a header, and no rows")
    sample = [first, *islice(rows, _SAMPLE)]
    by_column: list[Sequence[str]] = [*zip(*(cells for _, cells in sample), strict=False)]
    places, labels, time = choose(header, by_column)
    cell = typical(by_column[time[0]]) if time else ""
    if len(time) == 1 and is_number(cell) and not COMPACT.fullmatch(cell.strip()):
        places = places | {"time": time[0]}
    values, lines, numbers, times = array("d"), array("q"), _Numbers(), []
    codes = {name: (dict[str, int](), array("d")) for name in places if name in labels}
    numeric = {name: place for name, place in places.items() if name not in codes}
    for line, cells in chain(sample, rows):
        lines.append(line)
        if time and "time" not in places:
            times.append(" ".join(cells[place] for place in time))
        for name, (known, column) in codes.items():
            if not (label := cells[places[name]].strip()):
                raise ValueError(
                    f"line {line}, column {header[places[name]]} is empty. Fill it in on every "
                    "line, or delete the column"
                )
            column.append(known.setdefault(label, len(known)))
        values.fromlist(numbers.read_row(cells, numeric.values(), line, header))
    numbers.require_one_reading()
    columns = dict(zip(numeric, np.frombuffer(values).reshape(len(lines), -1).T, strict=True))
    columns |= {name: np.frombuffer(column) for name, (_, column) in codes.items()}
    numbered = np.frombuffer(lines, np.int64)
    if times:
        columns["time"] = read_times(times, numbered)
    names = {name: header[place] for name, place in places.items()}
    return Table(columns, numbered, " and ".join(header[place] for place in time), names)


def read_table(path: Path, choose: Chooser) -> Table:
    """The columns that are chosen by the header."""
    try:
        with path.open("rb") as raw:
            encoding = json.detect_encoding(raw.peek(4))
            return _read(io.TextIOWrapper(raw, encoding, "replace", newline=""), choose)
    except OSError as error:
        raise InputError(f"Cannot read the log {shown(path)}: {error.strerror}.") from None
    except (ValueError, csv.Error) as error:
        raise InputError(f"Cannot read the log {shown(path)}: {error}.") from None
