"""The pieces of an HTML page that holds its pictures and its data, and runs no script."""

import base64
import io
from collections.abc import Mapping, Sequence
from functools import partial
from html import escape
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"
#: Matplotlib would otherwise read what a user writes between two dollar signs as a formula.
plain_text = partial(rc_context, {"text.parse_math": False})
_HEAD = """<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem;
  color: #1b1b1b; background: white; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 2px solid #ddd }
h3 a { font-size: 13px; font-weight: 400; margin-left: .6rem; white-space: nowrap }
nav a { margin-right: 1.2rem; display: inline-block }
.plots { display: grid; gap: 1.2rem;
  grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)) }
.plots.small { grid-template-columns: repeat(auto-fill, minmax(min(17rem, 100%), 1fr)) }
img { width: 100% } .wide { overflow-x: auto } table { border-collapse: collapse }
th, td { padding: .25rem 1.2rem .25rem 0; text-align: left; border-bottom: 1px solid #e4e4e4 }
.number { text-align: right; font-variant-numeric: tabular-nums }
.key { margin-right: 1.5rem; display: inline-block }
.key i { display: inline-block; width: 1.6rem; vertical-align: middle; margin-right: .4rem }
.caution { background: #fff6dd; border-left: 4px solid #e69f00; padding: .3rem .8rem }
.verdict { background: #eef5fa; border-left: 4px solid #0072b2; padding: .6rem 1rem .6rem 2rem }
</style>"""


def document(title: str, opening: Sequence[str], sections: Sequence[tuple[str, list[str]]]) -> str:
    """A page from pieces of HTML, with a list of its sections after the opening."""
    links = [f'<a href="#s{n}">{escape(name)}</a>' for n, (name, _) in enumerate(sections)]
    parts = ['<!doctype html>\n<html lang="en"><meta charset="utf-8">']
    parts += [f"<title>{escape(title)}</title>", _HEAD, f"<h1>{escape(title)}</h1>", *opening]
    parts.append(f"<nav>{' '.join(links)}</nav>")
    for number, (name, own) in enumerate(sections):
        parts += [f'<h2 id="s{number}">{escape(name)}</h2>', *own]
    return "\n".join([*parts, "</html>\n"])


def verdicts(lines: Sequence[str]) -> str:
    """What a reader should see first."""
    return f'<ul class="verdict">{"".join(f"<li>{escape(line)}</li>" for line in lines)}</ul>'


def caution(text: str) -> str:
    """What a reader must know before believing the rest."""
    return f'<p class="caution">{escape(text)}</p>'


def key(name: str, colour: str, dash: str = "solid") -> str:
    """What a line stands for."""
    line = f'<i style="border-top: 3px {dash} {colour}"></i>'
    return f'<span class="key">{line}{escape(name)}</span>'


def address(kind: str, data: bytes) -> str:
    """One that holds the data itself."""
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def tidy(plot: Axes) -> None:
    """The style of every plot."""
    plot.spines[["top", "right"]].set_visible(False)
    plot.grid(color="#eee")
    plot.set_axisbelow(True)


def drawn(figure: Figure, kind: str = "svg") -> bytes:
    """The file of a figure, as "svg" or "pdf"."""
    file = io.BytesIO()
    figure.savefig(file, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    return file.getvalue()


def pictures(figures: Mapping[str, Figure], *, small: bool = False) -> str:
    """Figures side by side, each under its description."""
    each = [
        f'<img alt="{escape(name)}" src="{address("image/svg+xml", drawn(figure))}">'
        for name, figure in figures.items()
    ]
    return f'<div class="plots{" small" * small}">{"".join(each)}</div>'


def filled_columns(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Those in which any row has a value."""
    names = dict.fromkeys(name for row in rows for name in row)
    return [name for name in names if any(row.get(name) not in (None, "") for row in rows)]


def as_text(number: float) -> str:
    """With the digits that a reader needs."""
    return format(number, ".4g" if abs(number) < 1000 else ".0f" if abs(number) < 1e4 else ",.0f")


def _cell(value: Any) -> str:
    if isinstance(value, str) or value is None:
        return f"<td>{escape(value or '')}</td>"
    return f'<td class="number">{as_text(value)}</td>'


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Without its empty columns."""
    names = filled_columns(rows)
    numeric = {name for row in rows for name, x in row.items() if isinstance(x, int | float)}
    head = "".join(f"<th{' class=number' * (n in numeric)}>{escape(n)}</th>" for n in names)
    body = "".join(f"<tr>{''.join(_cell(row.get(n)) for n in names)}</tr>\n" for row in rows)
    return f'<div class="wide"><table><tr>{head}</tr>\n{body}</table></div>'
