"""What holds over all tasks: the verdicts, and aggregate scores (Agarwal et al. 2021)."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfddpg.experiments.report.figures import Figures, Row, named
from tfddpg.experiments.report.statistics import ENOUGH, stratified_iqm


def normalised_scores(sections: Sequence[Figures]) -> dict[str, list[np.ndarray]]:
    """Of each group that every task has, its scores by task. A task's runs span 0 to 1."""
    by_task = []
    for section in sections:
        low, span = (f(np.concatenate(section.scores)) for f in (np.min, np.ptp))
        own = [(x - low) / span if span else np.ones_like(x) for x in section.scores]
        by_task.append({group.name: x for group, x in zip(section.groups, own, strict=True)})
    common = [name for name in by_task[0] if all(name in own for own in by_task)]
    if len(sections) < 2 or len(common) < 2:
        return {}
    return {name: [own[name] for own in by_task] for name in common}


def aggregate_rows(sections: Sequence[Figures]) -> list[Row]:
    """A row for each of those groups, the best first."""
    rows = [
        {"group": name, "tasks": len(own), "runs": sum(map(len, own))}
        | named("interquartile mean", stratified_iqm(own))
        | {"mean": float(np.mean([x.mean() for x in own]))}
        for name, own in normalised_scores(sections).items()
    ]
    return sorted(rows, key=lambda row: -row["interquartile mean"])


def cautions(sections: Sequence[Figures]) -> Iterator[str]:
    """Those about all tasks."""
    few: dict[str, int] = {}
    for group in (group for section in sections for group in section.groups):
        if len(group.runs) < few.get(group.name, ENOUGH):
            few[group.name] = len(group.runs)
    if few:
        yield (
            f"There are too few seeds to tell a real difference from luck. That needs {ENOUGH} "
            f"in each group, but {', '.join(f'{name} has {n}' for name, n in few.items())}."
        )


def _of_a_task(section: Figures) -> Iterator[str]:
    tables = section.tables
    best = max(tables["scores"], key=lambda row: row["interquartile mean"])
    name, score = best["group"], f"{section.measure.name} of {best['interquartile mean']:.4g}"
    beaten = [
        other
        for row in tables["comparisons"]
        for own, other, verdict in (
            (row["group"], row["against"], "better"),
            (row["against"], row["group"], "worse"),
        )
        if own == name and row["verdict"] == verdict
    ]
    if len(section.groups) == 1:
        yield f"{name} has a final {score}."
    else:
        lead = f"is clearly ahead of {', '.join(beaten)}" if beaten else "has no clear lead"
        yield f"{name} has the highest {score}, and {lead}."
    for row in tables["baseline"]:
        clear = f"clearly ahead in {row['clearly ahead']} of {row['seeds']} runs"
        side = f"leads {row['baseline']} by" if row["lead"] > 0 else f"trails {row['baseline']} by"
        yield f"{row['group']} {side} {abs(row['lead']):.4g}, and is {clear}."
    for row in [row for row in tables["measures"] if row["limit"] is not None]:
        limit = f"the limit of {row['limit']:g} on {row['measure']}"
        broken = row["seeds"] - row["seeds within"]
        how = f"BREAKS {limit} in {broken} of {row['seeds']} runs" if broken else f"keeps {limit}"
        yield f"{row['group']} {how}."


def verdict_lines(sections: Sequence[Figures], aggregate: Sequence[Row]) -> Iterator[str]:
    """Who is ahead, how that compares with the baseline, and whether the limits are kept."""
    for row in aggregate[:1]:
        yield f"Over all {row['tasks']} tasks, {row['group']} has the highest normalised score."
    for section in sections:
        if len(sections) == 1:
            yield from _of_a_task(section)
        else:
            yield f"{section.task.title}: {' '.join(_of_a_task(section))}"
