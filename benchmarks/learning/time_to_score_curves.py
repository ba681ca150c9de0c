"""The stored curves of the time-to-score benchmark, and the table that is read off them.

Times are in calibration steps: seconds, times the steps per second that Stable-Baselines3's default
SAC made just before. Curves from machines of different speeds can then be compared.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.learning.time_to_score_tasks import TASKS

STORED = Path(__file__).with_name("time_to_score.jsonl")
#: The calibration of the machine in whose seconds the table is.
REFERENCE_SPEED = 50
PEERS = ["sbx-zoo", "sbx-defaults", "sb3-zoo", "sb3-defaults"]
NAMES = {"tfddpg": "tfddpg", "sbx": "SBX", "sb3": "Stable-Baselines3"}
_IDENTITY = "task", "library", "settings", "seed"


class Curve(NamedTuple):
    """One run. Each point is its seconds, its environment steps and a mean return.

    `bfloat16` says whether the processor had that type, which only tfddpg uses.
    """

    task: str
    library: str
    settings: str
    seed: int
    calibration: float
    bfloat16: bool
    points: list[list[float]]

    @property
    def times(self) -> list[float]:
        """That of each point."""
        return [seconds * self.calibration for seconds, _, _ in self.points]

    @property
    def returns(self) -> list[float]:
        """That of each point."""
        return [value for _, _, value in self.points]

    @property
    def end(self) -> float:
        """When the run was stopped."""
        return self.times[-1]

    @property
    def time_to_score(self) -> float:
        """That of the first point with the task's score, or infinity."""
        score, points = TASKS[self.task].score, zip(self.times, self.returns, strict=True)
        return next((when for when, value in points if value >= score), math.inf)


class Curves:
    """A file with one curve on each line."""

    def __init__(self, path: Path) -> None:
        lines = path.read_text().splitlines() if path.exists() else []
        self._path, self.all = path, [Curve(**json.loads(line)) for line in lines]

    def of(self, task: str, library: str) -> list[Curve]:
        """A library's curves on a task."""
        return [curve for curve in self.all if (curve.task, curve.library) == (task, library)]

    def like(self, job: dict[str, Any]) -> Curve | None:
        """The stored curve of a job."""
        return next((x for x in self.all if x[:4] == tuple(job[n] for n in _IDENTITY)), None)

    def our_time(self, task: str) -> float:
        """The median over our seeds."""
        return median([curve.time_to_score for curve in self.of(task, "tfddpg")] or [math.inf])

    def store(self, job: dict[str, Any], **measured: Any) -> None:
        """Keep a job's curve, in place of any earlier one."""
        old, new = self.like(job), Curve(*[job[n] for n in _IDENTITY], **measured)
        self._write([*(curve for curve in self.all if curve is not old), new])

    def forget_ours(self, tasks: list[str]) -> None:
        """Drop them on these tasks."""
        self._write([x for x in self.all if x.library != "tfddpg" or x.task not in tasks])

    def _write(self, curves: list[Curve]) -> None:
        self.all = sorted(curves)
        self._path.write_text("".join(json.dumps(x._asdict()) + "\n" for x in self.all))


def _time(curve: Curve) -> str:
    """In seconds of the reference machine."""
    when, end = curve.time_to_score / REFERENCE_SPEED, curve.end / REFERENCE_SPEED
    return f"{when:,.0f}" if when < math.inf else f"over {math.floor(end):,}"


def sooner(ours: float, peers: list[Curve]) -> str:
    """How many times sooner than the quickest of these runs. One that was stopped gives a bound."""
    if not peers or ours == math.inf:
        return ""
    quickest = min(peers, key=lambda curve: min(curve.time_to_score, curve.end))
    ratio = round(min(quickest.time_to_score, quickest.end) / ours, 3)  # seconds are rounded
    return f"{ratio:.1f}" if quickest.time_to_score < math.inf else f"over {ratio * 10 // 1 / 10}"


def rows(curves: Curves) -> Iterator[dict[str, str]]:
    """Each library's time to the score. A peer's best return follows in brackets.

    A run of ours on a processor with bfloat16 is marked (b).
    """
    peers = [peer.split("-") for peer in PEERS]
    for name, task in TASKS.items():
        ours = sorted(curves.of(name, "tfddpg"), key=lambda curve: curve.time_to_score)
        if not ours:
            continue
        theirs = [curves.like(dict(zip(_IDENTITY, (name, *p, 0), strict=True))) for p in peers]
        row = {
            "task": f"{task.algorithm.upper()} on {task.env}",
            "score": f"{task.score:,.0f}",
            "tfddpg": _time(ours[len(ours) // 2]),
            "by seed": "; ".join(_time(x) + " (b)" * x.bfloat16 for x in curves.of(name, "tfddpg")),
        }
        for (library, settings), x in zip(peers, theirs, strict=True):
            head = f"{NAMES[library]}, {settings.replace('zoo', 'RL Zoo')}"
            row[head] = f"{_time(x)} ({max(x.returns):,.0f})" if x else "not run"
        yield row | {"times sooner": sooner(curves.our_time(name), list(filter(None, theirs)))}
