"""A table as LaTeX, for the package booktabs."""

from collections.abc import Sequence

from tfddpg.experiments.pages import as_text, filled_columns
from tfddpg.experiments.report.figures import Row

_WORDS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "|": "textbar"}
_WORDS |= {"<": "textless", ">": "textgreater"}
_ESCAPES = str.maketrans(
    {sign: f"\\{word}{{}}" for sign, word in _WORDS.items()}
    | {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # either would join the line break before it
    | dict.fromkeys("\r\n", " ")
)


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return "$" + as_text(value).replace(",", "{,}") + "$"
    return str(value or "").translate(_ESCAPES)


def as_latex(rows: Sequence[Row]) -> str:
    """Without its empty columns. All text stays text."""
    names = filled_columns(rows)
    sides = ["r" if any(isinstance(x.get(n), int | float) for x in rows) else "l" for n in names]
    table: list[Sequence[object]] = [names, *([row.get(name) for name in names] for row in rows)]
    head, *body = (" & ".join(map(_cell, cells)) + r" \\" for cells in table)
    lines = [rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\toprule", head, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
