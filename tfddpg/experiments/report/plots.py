"""A report's figures."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from tfddpg.experiments.pages import COLOURS, tidy
from tfddpg.experiments.report.curves import AXES, MEASURES, Curve, Measure
from tfddpg.experiments.report.figures import Figures

_DASHES = ("-", "solid"), ("--", "dashed"), (":", "dotted")
#: With fewer points, a band would mostly lie between measurements, so each point gets a bar.
_FEWEST_FOR_A_BAND = 15


def style(number: int) -> tuple[str, str, str]:
    """A group's colour, and its dashes in Matplotlib's words and in those of CSS."""
    return COLOURS[number % len(COLOURS)], *_DASHES[number // len(COLOURS) % len(_DASHES)]


def _blank() -> tuple[Figure, Axes]:
    figure = Figure((5.4, 3.2), layout="constrained")
    tidy(plot := figure.subplots())
    return figure, plot


def _draw_group(plot: Axes, curve: Curve, name: str, colour: str, dash: str) -> None:
    x, (value, low, high) = curve
    if has_band := len(x) >= _FEWEST_FOR_A_BAND:
        plot.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
    else:
        plot.vlines(x, low, high, color=colour, alpha=0.3, linewidth=4)
    marker = "" if has_band else "o"
    plot.plot(x, value, dash, color=colour, linewidth=2, marker=marker, ms=5, label=f" {name}")


def _curves(figures: Figures, measure: Measure, axis: str) -> Figure:
    figure, plot = _blank()
    for number, curve in enumerate(figures.curves[measure, axis]):
        colour, dash, _ = style(number)
        for points in figures.points[measure][number].values():
            x, marker = points[AXES.index(axis)], "." * (points.shape[1] < _FEWEST_FOR_A_BAND)
            plot.plot(x, points[2], color=colour, linewidth=0.8, alpha=0.5, marker=marker, ms=6)
        if curve:
            _draw_group(plot, curve, figures.groups[number].name, colour, dash)
    plot.set(xlabel="seconds of training" if axis == "seconds" else axis, ylabel=measure.name)
    plot.set_xlim(0, 1.04 * plot.dataLim.xmax or 1)
    for name, level in figures.levels(measure):
        plot.axhline(level, color="#555", linestyle="--", linewidth=1)
        plot.text(0.01, level, name, transform=plot.get_yaxis_transform(), va="bottom", size=9)
    if measure.is_rate:
        plot.set_ylim(-0.03, 1.03)
    plot.xaxis.set_major_formatter(EngFormatter(sep="") if axis == "steps" else "{x:g}")
    return figure


def learning_curves(figures: Figures) -> dict[str, Figure]:
    """By description. A measure that no run has twice is left to the tables."""
    return {
        f"{measure.name} against {axis}": _curves(figures, measure, axis)
        for axis in AXES
        for measure, by_group in figures.points.items()
        if (axis == "steps" or measure in MEASURES)
        and any(points.shape[1] > 1 for own in by_group for points in own.values())
    }


def profiles(by_group: Mapping[str, list[np.ndarray]]) -> Figure:
    """For each normalised score, the share of runs with at least that. Tasks count equally."""
    figure, plot = _blank()
    levels = np.linspace(0, 1, 201)
    for number, (name, by_task) in enumerate(by_group.items()):
        shares = np.mean([(own[:, None] >= levels).mean(axis=0) for own in by_task], axis=0)
        colour, dash, _ = style(number)
        plot.plot(levels, shares, dash, color=colour, linewidth=2, label=f" {name}")
    plot.set(xlabel="normalised score", ylabel="share of runs with at least that", ylim=(0, 1.03))
    return figure
