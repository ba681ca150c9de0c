"""`tfddpg train --seeds`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfddpg.algorithms.registry import config_class
from tfddpg.core.errors import InputError, RunError, brief
from tfddpg.experiments.job import REFUSED, Job
from tfddpg.experiments.jobs import run_jobs
from tfddpg.run.settings import explicit_settings
from tfddpg.storage.run_folder import RunFolder

MOST_SEEDS = 1000


def read_seeds(text: str) -> list[int]:
    """The seeds of `0-4`, `1,5` or `0-2,7`."""
    seeds: list[int] = []
    for piece in text.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*", piece)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not 0 < len(span) <= MOST_SEEDS - len(seeds):
            raise InputError(
                f"--seeds should be up to {MOST_SEEDS} seeds, as in 0-4 or 0,3,7, but is "
                f"{brief(text)}."
            )
        seeds += span
    return list(dict.fromkeys(seeds))


def train_seeds(
    algorithm: str,
    env: str | None,
    folder: str | Path | None,
    settings: Mapping[str, Any],
    seeds: Sequence[int],
    width: int | None = None,
    address: str | None = None,
) -> None:
    """Train or resume each seed, in `folder/seedS` or else in its usual folder."""
    config = config_class(algorithm).layered(explicit_settings(algorithm, settings))
    if folder and RunFolder(folder).checkpoints():
        raise InputError(
            f"{folder} is one run, and --seeds needs a folder for several. Choose another --dir."
        )

    def job_for(seed: int) -> Job:
        run = str(Path(folder, f"seed{seed}")) if folder else None
        return Job(f"seed {seed}", algorithm, env, run, {**settings, "seed": seed})

    failed = []
    for job, status in run_jobs(map(job_for, seeds), len(seeds), width, address, config.device):
        if status == REFUSED:
            raise InputError(f"{job.label} was refused as said above, so the others were stopped.")
        failed += [job.label] * bool(status)
    if failed:
        raise RunError(f"{', '.join(failed)} failed, as said above. The same command resumes them.")
