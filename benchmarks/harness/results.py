"""Results as data: a CSV file in `benchmarks/results` for each table of the manual.

In the manual, a comment with a table's name stands on the line before it.
"""

import csv
import os
import re
from collections.abc import Iterable, Mapping

from benchmarks import ROOT

RESULTS, PAGE = ROOT / "benchmarks" / "results", ROOT / "docs" / "benchmarks.md"
#: While this variable is set, each row that is measured replaces the stored one.
STORE = "TFDDPG_STORE_RESULTS"
Row = Mapping[str, object]
_shown: set[str] = set()


def markdown(rows: list[Row]) -> str:
    """A table with the first row's columns."""
    lines = [rows[0], ["-"] * len(rows[0]), *([row.get(x, "") for x in rows[0]] for row in rows)]
    return "\n".join(map(_line, lines))


def _line(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def stored(table: str) -> list[Row]:
    """A table's rows."""
    if not (path := RESULTS / f"{table}.csv").exists():
        return []
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def store(table: str, row: Row, keys: int = 1) -> None:
    """Add a row, or update the one that has the same values in the first `keys` columns."""
    rows, names = stored(table), list(row)[:keys]
    same = [i for i, old in enumerate(rows) if all(old[x] == str(row[x]) for x in names)]
    if same:
        rows[same[0]] = {**rows[same[0]], **row}
    else:
        rows.append(row)
    with (RESULTS / f"{table}.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def report(table: str, row: Row, keys: int = 1) -> None:
    """Print a row as soon as it is measured, and store it if that was asked for."""
    print(_line(row.values()) if table in _shown else f"\n{markdown([row])}", flush=True)
    _shown.add(table)
    if os.environ.get(STORE):
        store(table, row, keys)
        PAGE.write_text(page())


def page() -> str:
    """The manual's page, with each table as it is stored."""

    def table(found: re.Match[str]) -> str:
        rows = stored(found[1])
        return f"<!-- {found[1]} -->\n" + (f"{markdown(rows)}\n" if rows else "")

    return re.sub(r"<!-- (\w+) -->\n(?:\|.*\n)*", table, PAGE.read_text())
