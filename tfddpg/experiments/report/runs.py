"""Finding runs, reading their curves, and sorting them into groups."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfddpg.algorithms.registry import stored_settings
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.paths import user_path
from tfddpg.core.spec import EnvSpec
from tfddpg.experiments.report.curves import BASELINE_TAGS, LENGTH, MEASURES, RATING, tags_of
from tfddpg.run.collect.measures import totalled
from tfddpg.storage.log import event_files, read_curves
from tfddpg.storage.manifest import Manifest
from tfddpg.storage.run_folder import JOURNAL, LOG, TRIALS, RunFolder

#: They change neither what is learnt nor how it is scored.
_BESIDE_THE_POINT = {
    *("seed", "progress", "log_every", "log_info", "video_every", "seconds_per_frame"),
    *("checkpoint_every", "checkpoint_minutes", "keep_checkpoints", "eval_every", "eval_num_envs"),
    *("subprocesses", "step_in_main", "threads", "restore_env", "workers", "step_timeout"),
    *("eval_share", "eval_min_interval", "baseline", "observation_names", "action_names"),
}
_DEEPEST = 3


class Task(NamedTuple):
    """What two runs must have alike for their scores to compare."""

    name: str
    title: str  # the same without the time limit, which a reader would take for the runs' length
    time_limit: int | None


class Run(NamedTuple):
    """`curves` are [3, N] by tag: steps, seconds of training, and values."""

    path: Path
    task: Task
    seed: int
    settings: dict[str, Any]
    time_step: int  # of its newest checkpoint
    finished: bool
    curves: dict[str, np.ndarray]
    keys: tuple[str, ...] = ()  # of the user's own measures
    baseline: str = ""


class Group(NamedTuple):
    """Runs that count as repeats of one experiment."""

    name: str
    runs: list[Run]


def _folders(path: Path, depth: int = _DEEPEST) -> list[Path]:
    """Nothing inside a run is another run, and a copy of a checkpoint hides no runs beside it."""
    own = [path] if RunFolder(path).checkpoints() else []
    if (own and event_files(path / LOG)) or not depth or not path.is_dir():
        return own
    below = []
    for inner in sorted(path.iterdir()):
        if inner.name == TRIALS and (path / JOURNAL).exists():
            notice(f"{inner} is left out, since the best trial was lucky. Name it to have it.")
        elif inner.name[0] != ".":
            below += _folders(inner, depth - 1)
    return below or own


def _task(manifest: Manifest, config: AlgorithmConfig) -> Task:
    made = manifest.env_make_up
    given = config.env_kwargs.items()
    parts = [f"{n}={json.dumps(x)}" for n, x in given if f", {n}=" not in made]
    if ":" in manifest.env:  # two functions may make one class in different ways
        parts.append(f"made by {manifest.env}")
    if config.eval_env:
        parts.append(f"evaluated on {config.eval_env}")
    held_out = config.to_json()
    parts += [f"tested with {n}={json.dumps(x)}" for n, x in held_out["eval_env_kwargs"].items()]
    parts += [f"tested on {brief(held_out['eval_options'])}"] if config.eval_options else []
    if opponent := config.opponent(EnvSpec.from_json(manifest.spaces)):
        parts.append(f"against {opponent}")
    limit = re.search(r", ([0-9]+) steps$", made)
    title = ", ".join([made[: limit.start()] if limit else made, *parts])
    return Task(", ".join([made, *parts]), title, int(limit[1]) if limit else None)


def _read(path: Path) -> Run:
    manifest = RunFolder(path).newest([]).manifest
    config, values = stored_settings(manifest.algorithm, manifest.config)
    tags = [
        measure.tag for measure in MEASURES if measure != RATING or config.scored_by != "return"
    ]
    keys = totalled(config)
    tags += [tag for key in (*keys, LENGTH) for tag in tags_of(key)] + list(BASELINE_TAGS)
    settings = {"algorithm": manifest.algorithm}
    settings |= {name: x for name, x in values.items() if name not in _BESIDE_THE_POINT}
    step, curves = manifest.time_step, read_curves(path / LOG, tags)
    finished = config.steps is None or step >= config.steps
    task, baseline = _task(manifest, config), Path(str(config.baseline)).name
    return Run(path, task, config.seed, settings, step, finished, curves, keys, baseline)


def _is_copy(run: Run, of: Run) -> bool:
    """Whether the other's log begins with this one's. A repeat's would differ in its seconds."""
    return (run.task, run.seed, run.settings) == (of.task, of.seed, of.settings) and all(
        tag in of.curves and np.array_equal(points, of.curves[tag][:, : points.shape[1]])
        for tag, points in run.curves.items()
    )


def find(places: Sequence[str]) -> list[Run]:
    """The runs at these places, or in the folders below them. Each counts once."""
    found: dict[Path, Path] = {}
    named = {user_path(place).resolve() for place in places}
    for place in places:
        folder = Path(place).expanduser()
        if not (inside := _folders(folder)):
            why = "it holds no checkpoint, nor do the folders in it"
            raise InputError(
                f"There is no run at {place}: {why if folder.exists() else 'no such folder'}. Give "
                "runs, or folders of runs."
            )
        found |= {path.resolve(): path for path in inside}
    runs, kept = [_read(path) for path in found.values()], dict[Path, Run]()

    def originals_first(run: Run) -> tuple[int, int]:
        return -sum(x.size for x in run.curves.values()), len(str(run.path))

    for run in sorted(runs, key=originals_first):
        original = next((other for other in kept.values() if _is_copy(run, other)), None)
        if not run.curves:
            notice(f"{run.path} is left out: it has neither ended an episode nor evaluated.")
        elif original and run.path.resolve() not in named:
            notice(f"{run.path} is left out: it is a copy of {original.path}.")
        else:
            kept[run.path] = run
    return [run for run in runs if run.path in kept]


def differing(runs: Sequence[Run]) -> list[str]:
    """The settings that these runs have, but with different values."""
    names = dict.fromkeys(name for run in runs for name in run.settings)
    return [
        name
        for name in names
        if len({json.dumps(run.settings[name]) for run in runs if name in run.settings}) > 1
    ]


def _label(runs: Sequence[Run], among: Sequence[Run]) -> str:
    run = runs[0]
    algorithm = run.settings["algorithm"]
    names = differing([other for other in among if other.settings["algorithm"] == algorithm])
    if len(names) > 2:
        return f"{algorithm} ({run.path}{f' and {len(runs) - 1} more' * (len(runs) > 1)})"
    return " ".join([algorithm, *(f"{n}={json.dumps(run.settings.get(n))}" for n in names)])


def grouped(places: Sequence[str], named: Mapping[str, Sequence[str]]) -> dict[Task, list[Group]]:
    """The groups of each environment: those that are `named`, and the rest by their settings."""
    by_env: dict[Task, list[Group]] = {}
    for name, own in named.items():
        runs = find(own)
        for env in dict.fromkeys(run.task for run in runs):
            by_env.setdefault(env, []).append(Group(name, [x for x in runs if x.task == env]))
    taken = {run.path.resolve() for own in by_env.values() for group in own for run in group.runs}
    rest = [run for run in find(places) if run.path.resolve() not in taken]
    alike: dict[tuple[Task, str], list[Run]] = {}
    for run in rest:
        alike.setdefault((run.task, json.dumps(run.settings)), []).append(run)
    for (env, _), runs in alike.items():
        label = _label(runs, [run for run in rest if run.task == env])
        by_env.setdefault(env, []).append(Group(label, runs))
    if not by_env:
        raise InputError("There is nothing to report. Give runs that have ended an episode.")
    return by_env
