"""The page itself. It holds its pictures and its data, and runs no script."""

import base64
import io
from collections.abc import Sequence
from html import escape
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from tfddpg.experiments.report.figures import Curve, Figures, Row, as_csv

_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"
_DASHES = ("-", "solid"), ("--", "dashed"), (":", "dotted")
_HEADINGS = {
    "scores": "Scores",
    "comparisons": "Comparisons",
    "settings": "Settings that differ",
    "runs": "Runs",
}
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>tfddpg report</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem;
  color: #1b1b1b; background: white; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 2px solid #ddd } h3 a { font-size: 13px; font-weight: 400 }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)) }
img { width: 100% } .wide { overflow-x: auto } table { border-collapse: collapse }
th, td { padding: .25rem 1.2rem .25rem 0; text-align: left; border-bottom: 1px solid #e4e4e4 }
.number { text-align: right; font-variant-numeric: tabular-nums }
.key { margin-right: 1.5rem; display: inline-block }
.key i { display: inline-block; width: 1.6rem; vertical-align: middle; margin-right: .4rem }
.caution { background: #fff6dd; border-left: 4px solid #e69f00; padding: .3rem .8rem }
</style>
<h1>tfddpg report</h1>
<p>A run's score is its last point. A group's is the interquartile mean over its seeds: the mean
without the best and the worst quarter. Bands and intervals are 95% bootstrap intervals over seeds,
and thin lines are single runs. A group is drawn over the span that all its runs cover, which is a
dot if they have one point in common.</p>
"""


def _address(kind: str, text: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(text.encode(errors='replace')).decode()}"


def _style(number: int) -> tuple[str, str, str]:
    return _COLOURS[number % len(_COLOURS)], *_DASHES[number // len(_COLOURS) % len(_DASHES)]


def _plot(curves: Sequence[Curve], axis: str, measure: str) -> str:
    figure, file = Figure((5.4, 3.4), layout="constrained"), io.StringIO()
    plot = figure.subplots()
    for number, (x, each, middle) in enumerate(curves):
        colour, dash, _ = _style(number)
        plot.plot(x, each.T, color=colour, linewidth=0.6, alpha=0.35)
        plot.fill_between(x, middle.low, middle.high, color=colour, alpha=0.15, linewidth=0)
        plot.plot(
            x, middle.value, dash, color=colour, linewidth=2, marker="o" if len(x) < 2 else ""
        )
    plot.set(xlabel="seconds of training" if axis == "seconds" else axis, ylabel=measure)
    plot.xaxis.set_major_formatter(EngFormatter(sep="") if axis == "steps" else "{x:g}")
    plot.spines[["top", "right"]].set_visible(False)
    plot.grid(color="#eee")
    figure.savefig(file, format="svg", metadata={"Date": None})
    return (
        f'<img alt="{measure} against {axis}" src="{_address("image/svg+xml", file.getvalue())}">'
    )


def _cell(value: Any) -> str:
    if isinstance(value, str) or value is None:
        return f"<td>{escape(value or '')}</td>"
    text = format(value, ".4g" if abs(value) < 1000 else ".0f" if abs(value) < 1e4 else ",.0f")
    return f'<td class="number">{text}</td>'


def _table(rows: Sequence[Row]) -> str:
    numeric = {name for row in rows for name, x in row.items() if isinstance(x, int | float)}
    head = "".join(f"<th{' class=number' * (n in numeric)}>{escape(n)}</th>" for n in rows[0])
    body = "".join(f"<tr>{''.join(map(_cell, row.values()))}</tr>\n" for row in rows)
    return f'<div class="wide"><table><tr>{head}</tr>\n{body}</table></div>'


def _heading(title: str, name: str, rows: Sequence[Row]) -> str:
    link = f'<a download="{name}.csv" href="{_address("text/csv", as_csv(rows))}">CSV</a>'
    return f"<h3>{title} {link}</h3>"


def _section(figures: Figures) -> list[str]:
    tables, keys = figures.tables(), []
    for number, group in enumerate(figures.groups):
        colour, _, dash = _style(number)
        line = f'<i style="border-top: 3px {dash} {colour}"></i>'
        keys.append(f'<span class="key">{line}{escape(group.name)}</span>')
    plots = (_plot(own, axis, figures.measure) for axis, own in figures.curves.items())
    parts = [f"<h2>{escape(figures.env)}</h2>"]
    parts += [f'<p class="caution">{escape(text)}</p>' for text in figures.cautions()]
    parts += [_heading("Learning curves", "curves", tables["curves"]), f"<p>{''.join(keys)}</p>"]
    parts.append(f'<div class="plots">{"".join(plots)}</div>')
    for name, title in _HEADINGS.items():
        parts += [_heading(title, name, tables[name]), _table(tables[name])] if tables[name] else []
    return parts


def page(sections: Sequence[Figures]) -> str:
    """The HTML."""
    return "\n".join([_HEAD, *(part for each in sections for part in _section(each)), "</html>\n"])
