"""The tables of one environment's groups."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.core.text import as_cell
from tfddpg.experiments.report.runs import MEASURES, Group, Run, differing
from tfddpg.experiments.report.statistics import (
    ENOUGH,
    Estimate,
    chance_of_beating,
    estimate_iqm,
    verdict,
)

AXES, POINTS = ("steps", "seconds"), 60
Row = dict[str, Any]


class Curve(NamedTuple):
    """A group's, over the span that all its runs have covered."""

    x: np.ndarray
    each: np.ndarray  # [runs, points]
    middle: Estimate


class Figures:
    """A run's score is the last point of the first of `MEASURES` that all the runs have.

    Training returns are noisy, so each of those is first replaced by the mean of a tenth of them.
    """

    def __init__(self, env: str, groups: list[Group]) -> None:
        self.env, self.groups = env, groups
        runs = [run for group in groups for run in group.runs]
        shared = [tag for tag in MEASURES if all(tag in run.curves for run in runs)]
        if not shared:
            raise InputError(f"The runs on {env} have no curve in common. Report them apart.")
        self._tag, self.measure = shared[0], MEASURES[shared[0]]
        self._scores = [np.array([self._points(run)[2, -1] for run in g.runs]) for g in groups]
        self._differing = differing(runs)
        self.curves = {
            axis: [self._curve(g, place) for g in groups] for place, axis in enumerate(AXES)
        }

    def _points(self, run: Run) -> np.ndarray:
        points = run.curves[self._tag].copy()
        if self._tag == "reward":
            ends, sums = np.arange(points.shape[1]) + 1, np.r_[0, points[2].cumsum()]
            starts = np.maximum(ends - max(1, len(ends) // 10), 0)
            points[2] = (sums[ends] - sums[starts]) / (ends - starts)
        return points

    def _curve(self, group: Group, axis: int) -> Curve:
        each = [self._points(run) for run in group.runs]
        last = min(own[axis, -1] for own in each)
        x = np.unique(np.linspace(min(last, max(own[axis, 0] for own in each)), last, POINTS))
        values = np.array([np.interp(x, own[axis], own[2]) for own in each])
        return Curve(x, values, estimate_iqm(values, 1000))

    def cautions(self) -> Iterator[str]:
        """What a reader must know before believing the rest."""
        if self._tag == "reward":
            yield "Some runs have no evaluation, so all are scored by their training returns."
        if few := [f"{g.name} has {len(g.runs)}" for g in self.groups if len(g.runs) < ENOUGH]:
            yield (
                f"There are too few seeds to tell a real difference from luck. That needs {ENOUGH} "
                f"in each group, but {', '.join(few)}."
            )
        for group in self.groups:
            seeds, name = [run.seed for run in group.runs], group.name
            if len(set(seeds)) < len(seeds):
                yield f"{name} has a seed twice. If those are copies, its intervals are too narrow."
            if unfinished := sum(not run.finished for run in group.runs):
                yield f"{name} has {unfinished} unfinished, scored as far as they have come."
            if mixed := differing(group.runs):
                yield f"The runs of {name} differ in {', '.join(mixed)}."

    def tables(self) -> dict[str, list[Row]]:
        """By name."""
        scored = list(zip(self.groups, self._scores, strict=True))
        return {
            "scores": [
                {"group": g.name, "seeds": len(x)} | _named("interquartile mean", estimate_iqm(x))
                for g, x in scored
            ],
            "comparisons": [
                {"group": a.name, "against": b.name}
                | _named("chance of a higher score", chance := chance_of_beating(x, y))
                | {"verdict": verdict(chance, min(len(x), len(y)))}
                for (a, x), (b, y) in combinations(scored, 2)
            ],
            "settings": [
                {"group": g.name} | {name: _values(g, name) for name in self._differing}
                for g in self.groups
                if self._differing
            ],
            "runs": [
                {"group": g.name, "run": str(run.path), "seed": run.seed}
                | dict(zip((*AXES, "score"), self._points(run)[:, -1].tolist(), strict=True))
                for g in self.groups
                for run in g.runs
            ],
            "curves": [
                {"group": g.name, "axis": axis, "x": x}
                | _named("interquartile mean", Estimate(*point))
                for axis, own in self.curves.items()
                for g, curve in zip(self.groups, own, strict=True)
                for x, *point in zip(curve.x.tolist(), *curve.middle, strict=True)
            ],
        }


def _named(name: str, estimate: Estimate) -> Row:
    pairs = zip((name, "95% from", "95% to"), estimate, strict=True)
    return {key: None if np.isnan(value) else float(value) for key, value in pairs}


def _values(group: Group, name: str) -> Any:
    values = [run.settings[name] for run in group.runs if name in run.settings]
    own = list({json.dumps(value): value for value in values}.values())
    if len(own) == 1 and type(own[0]) in (int, float, str):
        return own[0]
    return " or ".join(map(json.dumps, own)) or None


def as_csv(rows: Sequence[Row]) -> str:
    """A table whose text no spreadsheet takes for a formula."""
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(
        {n: as_cell(x) if isinstance(x, str) else x for n, x in row.items()} for row in rows
    )
    return file.getvalue()
