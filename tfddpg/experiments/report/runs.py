"""Finding runs, reading their curves, and sorting them into groups."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfddpg.algorithms.registry import stored_settings
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, listed, notice
from tfddpg.core.spec import EnvSpec
from tfddpg.storage.log import read_curves
from tfddpg.storage.manifest import Manifest
from tfddpg.storage.run_folder import JOURNAL, LOG, TRIALS, RunFolder

#: They change neither what is learnt nor how it is scored.
_BESIDE_THE_POINT = {
    *("seed", "progress", "log_every", "log_info", "video_every", "seconds_per_frame"),
    *("checkpoint_every", "checkpoint_minutes", "keep_checkpoints", "eval_every", "eval_num_envs"),
    *("subprocesses", "threads", "restore_env", "workers", "step_timeout", "eval_share"),
}
MEASURES = {
    "eval/rating": "rating",
    "eval/mean_return": "evaluation return",
    "reward": "training return",
}
_DEEPEST = 3


class Run(NamedTuple):
    """`curves` are [3, N] by tag: steps, seconds of training, and values."""

    path: Path
    env: str
    seed: int
    settings: dict[str, Any]
    finished: bool
    curves: dict[str, np.ndarray]


class Group(NamedTuple):
    """Runs that count as repeats of one experiment."""

    name: str
    runs: list[Run]


def _folders(path: Path, depth: int = _DEEPEST) -> Iterator[Path]:
    if RunFolder(path).checkpoints():
        yield path
    elif depth and path.is_dir():
        for inner in sorted(path.iterdir()):
            if inner.name == TRIALS and (path / JOURNAL).exists():
                notice(f"{inner} is left out, since the best trial was lucky. Name it to have it.")
            elif inner.name[0] != ".":
                yield from _folders(inner, depth - 1)


def _task(manifest: Manifest, config: AlgorithmConfig) -> str:
    """What two runs must have alike for their scores to compare."""
    made = manifest.env_make_up
    parts = [f"{n}={json.dumps(x)}" for n, x in config.env_kwargs.items() if f"{n}=" not in made]
    if ":" in manifest.env:  # two functions may make one class in different ways
        parts.append(f"made by {manifest.env}")
    if config.eval_env:
        parts.append(f"evaluated on {config.eval_env}")
    if opponent := config.opponent(EnvSpec.from_json(manifest.spaces)):
        parts.append(f"against {opponent}")
    return ", ".join([made, *parts])


def _read(path: Path) -> Run:
    manifest = RunFolder(path).newest([]).manifest
    config, values = stored_settings(manifest.algorithm, manifest.config)
    tags = [tag for tag in MEASURES if tag != "eval/rating" or config.rates_by_wins]
    settings = {"algorithm": manifest.algorithm}
    settings |= {name: x for name, x in values.items() if name not in _BESIDE_THE_POINT}
    finished, curves = manifest.time_step >= config.last_step, read_curves(path / LOG, tags)
    return Run(path, _task(manifest, config), config.seed, settings, finished, curves)


def find(places: Iterable[str]) -> list[Run]:
    """The runs at these places, or in the folders below them. Each counts once."""
    found: dict[Path, Path] = {}
    for place in places:
        inside = list(_folders(Path(place).expanduser()))
        if not inside:
            why = (
                "it holds no checkpoint, nor do the folders in it"
                if Path(place).exists()
                else "no such folder"
            )
            raise InputError(f"There is no run at {place}: {why}. Give runs, or folders of runs.")
        found |= {path.resolve(): path for path in inside}
    runs = [_read(path) for path in found.values()]
    for run in runs:
        if not run.curves:
            notice(f"{run.path} is left out: it has neither ended an episode nor evaluated.")
    return [run for run in runs if run.curves]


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


def grouped(places: Sequence[str], named: Mapping[str, Sequence[str]]) -> dict[str, list[Group]]:
    """The groups of each environment: those that are `named`, and the rest by their settings."""
    by_env: dict[str, list[Group]] = {}
    for name, own in named.items():
        runs = find(own)
        if len(envs := list(dict.fromkeys(run.env for run in runs))) > 1:
            raise InputError(
                f"The group {name} has runs of different environments "
                f"({listed([f'<{e}>' for e in envs])}), whose returns cannot be averaged. Give "
                "each environment a group of its own."
            )
        for env in envs:
            by_env.setdefault(env, []).append(Group(name, runs))
    taken = {run.path.resolve() for own in by_env.values() for group in own for run in group.runs}
    rest = [run for run in find(places) if run.path.resolve() not in taken]
    alike: dict[tuple[str, str], list[Run]] = {}
    for run in rest:
        alike.setdefault((run.env, json.dumps(run.settings)), []).append(run)
    for (env, _), runs in alike.items():
        label = _label(runs, [run for run in rest if run.env == env])
        by_env.setdefault(env, []).append(Group(label, runs))
    if not by_env:
        raise InputError("There is nothing to report. Give runs that have ended an episode.")
    return by_env
