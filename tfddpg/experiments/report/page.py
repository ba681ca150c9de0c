"""The page itself. It holds its pictures and its data, and runs no script."""

import base64
import io
from collections.abc import Sequence
from html import escape
from itertools import chain
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from tfddpg.experiments.report.curves import AXES, Curve, Measure
from tfddpg.experiments.report.figures import Figures, Row, as_csv, as_range

if TYPE_CHECKING:
    from tfddpg.experiments.cross_play import CrossPlay
    from tfddpg.experiments.round_robin import Standings

_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"
_DASHES = ("-", "solid"), ("--", "dashed"), (":", "dotted")
#: With fewer points, a band would mostly lie between measurements, so each point gets a bar.
_FEWEST_FOR_A_BAND = 15
_CURVES = {
    "curves": "CSV of scores",
    "other_curves": "CSV of other measures",
    "seed_curves": "CSV of each seed",
}
_HEADINGS = {
    "scores": "Scores",
    "success": "Success rates",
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
h2 { margin-top: 2.5rem; border-bottom: 2px solid #ddd }
h3 a { font-size: 13px; font-weight: 400; margin-left: .6rem; white-space: nowrap }
.plots { display: grid; gap: 1.2rem;
  grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)) }
img { width: 100% } .wide { overflow-x: auto } table { border-collapse: collapse }
th, td { padding: .25rem 1.2rem .25rem 0; text-align: left; border-bottom: 1px solid #e4e4e4 }
.number { text-align: right; font-variant-numeric: tabular-nums }
.key { margin-right: 1.5rem; display: inline-block }
.key i { display: inline-block; width: 1.6rem; vertical-align: middle; margin-right: .4rem }
.caution { background: #fff6dd; border-left: 4px solid #e69f00; padding: .3rem .8rem }
</style>
<h1>tfddpg report</h1>
<p>A run's score is its last point. A group's is the interquartile mean over its seeds: the mean
without the best and the worst quarter. Thin lines are single runs, and a thick one is their group,
drawn only where all its runs were measured. Bands and bars are 95% intervals: bootstraps over five
seeds or more, and Student's t intervals for three or four. Training returns are a
running mean over a tenth of the run's episodes.</p>
"""


def _address(kind: str, text: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(text.encode(errors='replace')).decode()}"


def _style(number: int) -> tuple[str, str, str]:
    return _COLOURS[number % len(_COLOURS)], *_DASHES[number // len(_COLOURS) % len(_DASHES)]


def _draw_group(plot: Axes, curve: Curve, colour: str, dash: str) -> None:
    x, (value, low, high) = curve
    if len(x) >= _FEWEST_FOR_A_BAND:
        plot.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        plot.plot(x, value, dash, color=colour, linewidth=2)
    else:
        plot.vlines(x, low, high, color=colour, alpha=0.3, linewidth=4)
        plot.plot(x, value, dash, color=colour, linewidth=2, marker="o", markersize=5)


def _plot(figures: Figures, measure: Measure, axis: str) -> str:
    figure, file = Figure((5.4, 3.2), layout="constrained"), io.StringIO()
    plot = figure.subplots()
    for number, curve in enumerate(figures.curves[measure, axis]):
        colour, dash, _ = _style(number)
        for points in figures.points[measure][number].values():
            x, marker = points[AXES.index(axis)], "." * (points.shape[1] < _FEWEST_FOR_A_BAND)
            plot.plot(x, points[2], color=colour, linewidth=0.8, alpha=0.5, marker=marker, ms=6)
        if curve:
            _draw_group(plot, curve, colour, dash)
    plot.set(xlabel="seconds of training" if axis == "seconds" else axis, ylabel=measure.name)
    plot.set_xlim(0, 1.04 * plot.dataLim.xmax or 1)
    if measure.is_rate:
        plot.set_ylim(-0.03, 1.03)
    plot.xaxis.set_major_formatter(EngFormatter(sep="") if axis == "steps" else "{x:g}")
    plot.spines[["top", "right"]].set_visible(False)
    plot.grid(color="#eee")
    plot.set_axisbelow(True)
    figure.savefig(file, format="svg", metadata={"Date": None})
    picture = _address("image/svg+xml", file.getvalue())
    return f'<img alt="{measure.name} against {axis}" src="{picture}">'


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


def _link(text: str, name: str, rows: Sequence[Row]) -> str:
    return f'<a download="{name}.csv" href="{_address("text/csv", as_csv(rows))}">{text}</a>'


def _introduction(figures: Figures) -> str:
    steps, limit = as_range(list(chain(*figures.budgets))), figures.task.time_limit
    text = f"Scores are the {figures.measure.name} after {steps} steps of training."
    if limit:
        text += f" An episode has at most {limit:,} of the task's own steps."
    return f"<h2>{escape(figures.task.title)}</h2>\n<p>{text}</p>"


def _section(figures: Figures) -> list[str]:
    tables, keys = figures.tables, []
    for number, group in enumerate(figures.groups):
        colour, _, dash = _style(number)
        line = f'<i style="border-top: 3px {dash} {colour}"></i>'
        keys.append(f'<span class="key">{line}{escape(group.name)}</span>')
    links = [_link(text, name, tables[name]) for name, text in _CURVES.items() if tables[name]]
    plots = [_plot(figures, measure, axis) for axis in AXES for measure in figures.points]
    parts = [_introduction(figures)]
    parts += [f'<p class="caution">{escape(text)}</p>' for text in figures.cautions()]
    parts += [f"<h3>Learning curves {' '.join(links)}</h3>", f"<p>{''.join(keys)}</p>"]
    parts.append(f'<div class="plots">{"".join(plots)}</div>')
    for name, title in _HEADINGS.items():
        if rows := tables[name]:
            parts += [f"<h3>{title} {_link('CSV', name, rows)}</h3>", _table(rows)]
    return parts


def _round_robin(standings: "Standings") -> list[str]:
    begun = f"begins with {standings.openings} random moves, and " * bool(standings.openings)
    parts = [
        f"<h2>Round robin in {escape(standings.env)}</h2>",
        f"<p>Each game {begun}is played again with the sides changed. Ratings are in Elo points, "
        "with a mean of 0 and 95% intervals. A game that repeats another is not rated.</p>",
    ]
    for name, rows in (("ratings", standings.ratings), ("matches", standings.matches)):
        parts += [f"<h3>{name.title()} {_link('CSV', name, rows)}</h3>", _table(rows)]
    return parts


def _cross_play(matrix: "CrossPlay") -> list[str]:
    theirs = escape(", ".join(matrix.partner_agents))
    return [
        f"<h2>Cross-play in {escape(matrix.env)}</h2>",
        f"<p>Each figure is the mean return over agents. A column's player acts for {theirs}, and "
        "a row's for the others. On the diagonal, one player has the whole team.</p>",
        f"<h3>Returns {_link('CSV', 'cross_play', matrix.rows)}</h3>",
        _table(matrix.rows),
    ]


def page(
    sections: Sequence[Figures],
    standings: "Standings | None" = None,
    matrix: "CrossPlay | None" = None,
) -> str:
    """The HTML."""
    parts = [part for each in sections for part in _section(each)]
    parts += _round_robin(standings) if standings else ()
    return "\n".join([_HEAD, *parts, *(_cross_play(matrix) if matrix else ()), "</html>\n"])
