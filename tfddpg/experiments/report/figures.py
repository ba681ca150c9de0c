"""The tables of one environment's groups."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, combinations, product
from pathlib import Path
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.core.text import as_cell
from tfddpg.experiments.report.curves import (
    AXES,
    BASELINE_TAGS,
    LENGTH,
    MEASURES,
    RATES,
    SCORES,
    Curve,
    Measure,
    group_curve,
    tags_of,
    total_of,
)
from tfddpg.experiments.report.runs import Group, Run, Task, differing
from tfddpg.experiments.report.statistics import (
    RESAMPLES,
    Estimate,
    chance_of_beating,
    estimate_iqm,
    verdict,
)

#: Runs end on whole iterations, so their steps count as equal up to this ratio.
EQUAL_BUDGETS = 1.05
Row = dict[str, Any]


class Figures:
    """A run's score is the last point of the first of `SCORES` that all the runs have.

    Attributes:
        measure: That one.
        points: By measure and then by group, the [3, N] points of each run that has any.
        curves: By measure and axis, each group's. It is None unless all its runs have the measure.
        budgets: By group, the steps of training behind each run's score.
        scores: By group, each run's.
    """

    def __init__(self, task: Task, groups: list[Group]) -> None:
        self.task, self.groups = task, groups
        runs = [run for group in groups for run in group.runs]
        shared = [x for x in SCORES if all(x.tag in run.curves for run in runs)]
        if not shared:
            raise InputError(f"The runs on {task.name} have no curve in common. Report them apart.")
        self.measure, self._differing = shared[0], differing(runs)
        self._keys = list(dict.fromkeys(key for run in runs for key in run.keys))
        self.points = {
            measure: [_points(group, measure) for group in groups]
            for measure in (*MEASURES, *map(total_of, self._keys))
            if any(measure.tag in run.curves for run in runs)
        }
        self.curves: dict[tuple[Measure, str], list[Curve | None]] = {
            (measure, axis): [
                group_curve(list(own.values()), place, measure) if len(own) == len(g.runs) else None
                for g, own in zip(groups, by_group, strict=True)
            ]
            for measure, by_group in self.points.items()
            for place, axis in enumerate(AXES)
        }
        self.budgets = [[self._budget(run) for run in group.runs] for group in groups]
        self.scores = list(map(_last_values, self.points[self.measure]))

    def _budget(self, run: Run) -> int:
        scored = int(run.curves[self.measure.tag][0, -1])
        return max(scored, run.time_step) if self.measure.in_training else scored

    def cautions(self) -> Iterator[str]:
        """What a reader must know before believing the rest."""
        if self.measure.in_training:
            yield "Some runs have no evaluation, so all are scored by their training returns."
        if not _are_equal(list(chain(*self.budgets))):
            each = zip(self.groups, self.budgets, strict=True)
            yield (
                "The runs were scored after unequal numbers of steps, which favours the longer "
                f"ones: {'; '.join(f'{g.name} after {as_range(own)}' for g, own in each)}. Compare "
                "their curves at the same step instead."
            )
        for group in self.groups:
            seeds, name = [run.seed for run in group.runs], group.name
            if len(set(seeds)) < len(seeds):
                yield f"{name} has a seed twice. If those are copies, its intervals are too narrow."
            if unfinished := sum(not run.finished for run in group.runs):
                yield f"{name} has {unfinished} unfinished, scored as far as they have come."
            if mixed := differing(group.runs):
                yield f"The runs of {name} differ in {', '.join(mixed)}."

    @cached_property
    def tables(self) -> dict[str, list[Row]]:
        """By name."""
        scored = list(zip(self.groups, self.scores, self.budgets, strict=True))
        return {
            "scores": [
                {"group": g.name, "seeds": len(x)}
                | named("interquartile mean", estimate_iqm(x))
                | {"fewest steps": min(steps), "most steps": max(steps)}
                for g, x, steps in scored
            ],
            "baseline": list(self._baseline_rows()),
            "measures": list(self._measure_rows()),
            "success": list(self._success_rows()),
            "comparisons": [
                {"group": a.name, "against": b.name}
                | named("chance of a higher score", chance := chance_of_beating(x, y))
                | {"verdict": verdict(chance, min(len(x), len(y)))}
                | {"equal steps": "yes" if _are_equal(ours + theirs) else "no"}
                for (a, x, ours), (b, y, theirs) in combinations(scored, 2)
            ],
            "settings": [
                {"group": g.name} | {name: _values(g, name) for name in self._differing}
                for g in self.groups
                if self._differing
            ],
            "runs": list(self._run_rows()),
            "curves": list(self._curve_rows(self.measure)),
            "other_curves": [
                {"group": row["group"], "measure": measure.name} | row
                for measure in self.points
                if measure != self.measure
                for row in self._curve_rows(measure)
            ],
            "seed_curves": list(self._seed_rows()),
        }

    def levels(self, measure: Measure) -> list[tuple[str, float]]:
        """The baseline's returns or the limits that a plot of it shows, each with a name."""
        if measure.tag == "eval/mean_return":
            returns = {x["baseline"]: x["its return"] for x in self.tables["baseline"]}
            return list(returns.items())
        own = [x for x in self.tables["measures"] if total_of(x["measure"]) == measure]
        return [("limit", limit) for limit in {x["limit"] for x in own} - {None}]

    def _baseline_rows(self) -> Iterator[Row]:
        for group in self.groups:
            theirs, leads, lows, won = (_last_of(group, tag) for tag in BASELINE_TAGS)
            if len(leads):
                names = dict.fromkeys(
                    x.baseline for x in group.runs if BASELINE_TAGS[0] in x.curves
                )
                yield {
                    "group": group.name,
                    "baseline": " or ".join(names),
                    "seeds": len(leads),
                    "its return": float(theirs.mean()),
                    "lead": float(leads.mean()),
                    "least lead": float(leads.min()),
                    "clearly ahead": int((lows > 0).sum()),
                    "share of episodes won": float(won.mean()),
                }

    def _measure_rows(self) -> Iterator[Row]:
        lengths = [_last_of(group, tag) for group in self.groups for tag in tags_of(LENGTH)]
        varies = len(set(np.concatenate(lengths).tolist())) > 1
        for key, group in product([*self._keys, *[LENGTH] * varies], self.groups):
            totals, worst, shares = (_last_of(group, tag) for tag in tags_of(key))
            limits = [run.settings.get("cost_limit", {}).get(key) for run in group.runs]
            limit = min((x for x in limits if x is not None), default=None)
            if len(totals):
                yield {
                    "group": group.name,
                    "measure": key,
                    "seeds": len(totals),
                    "mean total": float(totals.mean()),
                    "highest": float(worst.max()) if len(worst) else None,
                    "share of episodes": float(shares.mean()) if len(shares) else None,
                    "limit": limit,
                    "seeds within": None
                    if limit is None
                    else int((totals <= np.float32(limit)).sum()),
                }

    def _success_rows(self) -> Iterator[Row]:
        for measure in RATES:
            for group, own in zip(self.groups, self.points.get(measure, ()), strict=False):
                if len(rates := _last_values(own)):
                    yield (
                        {"group": group.name, "measure": measure.name, "seeds": len(rates)}
                        | {"mean": float(rates.mean())}
                        | named("interquartile mean", measure.estimate(rates, RESAMPLES))
                    )

    def _run_rows(self) -> Iterator[Row]:
        rates = [measure for measure in RATES if measure in self.points]
        for place, group in enumerate(self.groups):
            for run in group.runs:
                last = self.points[self.measure][place][run.path][:, -1].tolist()
                row = _identity(group, run) | dict(zip((*AXES, "score"), last, strict=True))
                for measure in rates:
                    points = self.points[measure][place].get(run.path)
                    row[measure.name] = None if points is None else float(points[2, -1])
                yield row

    def _curve_rows(self, measure: Measure) -> Iterator[Row]:
        for axis in AXES:
            for group, curve in zip(self.groups, self.curves[measure, axis], strict=True):
                for x, *point in zip(curve.x.tolist(), *curve.middle, strict=True) if curve else ():
                    row = {"group": group.name, "axis": axis, "x": x}
                    yield row | named("interquartile mean", Estimate(*point))

    def _seed_rows(self) -> Iterator[Row]:
        for measure, by_group in self.points.items():
            for group, own in zip(self.groups, by_group, strict=True):
                for run in group.runs:
                    row = _identity(group, run) | {"measure": measure.name}
                    for point in own[run.path].T.tolist() if run.path in own else ():
                        yield row | dict(zip((*AXES, "value"), point, strict=True))


def _points(group: Group, measure: Measure) -> dict[Path, np.ndarray]:
    found = {run.path: run.curves[measure.tag] for run in group.runs if measure.tag in run.curves}
    return {path: measure.drawn(points) for path, points in found.items()}


def _last_values(points: Mapping[Path, np.ndarray]) -> np.ndarray:
    return np.array([own[2, -1] for own in points.values()])


def _last_of(group: Group, tag: str) -> np.ndarray:
    return _last_values({run.path: run.curves[tag] for run in group.runs if tag in run.curves})


def _identity(group: Group, run: Run) -> Row:
    return {"group": group.name, "run": str(run.path), "seed": run.seed}


def _are_equal(budgets: Sequence[int]) -> bool:
    return max(budgets) <= EQUAL_BUDGETS * min(budgets)


def as_range(steps: Sequence[int]) -> str:
    """The least and the most of these, in words."""
    return " to ".join(f"{x:,}" for x in sorted({min(steps), max(steps)}))


def named(name: str, estimate: Estimate) -> Row:
    """A figure and its interval, as columns."""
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
