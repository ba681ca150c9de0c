"""Draws stored curves of return against time. Usage: time_to_score_picture.py CURVES PICTURE."""

import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.learning.time_to_score_curves import NAMES, REFERENCE_SPEED, Curves
from benchmarks.learning.time_to_score_tasks import TASKS

COLOURS = {"tfddpg": "#d55e00", "sbx": "#0072b2", "sb3": "#009e73"}


def draw(curves: Curves) -> Figure:
    """A panel for each task, and the legend in the place of one more."""
    figure = Figure(figsize=(11, 5), layout="constrained")
    panels, lines = iter(figure.subplots(2, 4).flat), {}
    for (name, task), panel in zip(TASKS.items(), panels, strict=False):
        lines["the score to reach"] = panel.axhline(task.score, color="grey", linestyle=":")
        for library, colour in COLOURS.items():
            for curve in curves.of(name, library):
                settings = {"fast": "preset=fast", "zoo": "RL Zoo"}.get(curve.settings, "defaults")
                seconds = [when / REFERENCE_SPEED for when in curve.times]
                style = "--" if settings == "defaults" else "-"
                [line] = panel.plot(seconds, curve.returns, style, color=colour, linewidth=1.2)
                lines[f"{NAMES[library]}, {settings}"] = line
        panel.set_title(f"{task.algorithm.upper()} on {task.env}", fontsize=10)
        panel.set_xlim(left=0)
        panel.set_ylim(bottom=max(panel.get_ylim()[0], -1.2 * task.score))
        panel.spines[["top", "right"]].set_visible(False)
    spare = next(panels)
    spare.axis("off")
    spare.legend(lines.values(), lines.keys(), loc="center", frameon=False)
    figure.supxlabel("seconds on one core, start-up included", fontsize=10)
    figure.supylabel("return", fontsize=10)
    return figure


if __name__ == "__main__":
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "tfddpg"}
    draw(Curves(Path(sys.argv[1]))).savefig(sys.argv[2], metadata={"Date": None})
