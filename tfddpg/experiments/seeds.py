"""`tfddpg train --seeds`."""

import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfddpg.algorithms.registry import config_class, resolve
from tfddpg.core.errors import InputError, RunError, brief, notice
from tfddpg.experiments.job import REFUSED, Job
from tfddpg.experiments.jobs import run_jobs
from tfddpg.run.settings import explicit_settings
from tfddpg.run.signals import minutes_until
from tfddpg.storage.run_folder import RunFolder

MOST_SEEDS = 1000


def read_seeds(text: str) -> list[int]:
    """The seeds of `0-4`, `1,5` or `0-2,7`."""
    seeds: list[int] = []
    for piece in text.split(","):
        if re.fullmatch("0[0-9]{2}", piece) and not text.startswith("0"):
            raise InputError(
                f"--seeds {text} could be one number or several. Write seeds with no marks inside "
                "them and no leading zeros, as in 1024 or 1,24."
            )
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
    deadline: float = math.inf,
    overwrite: bool = False,
) -> None:
    """Train or resume each seed, in `folder/seedS` or else in its usual folder.

    All stop at the one `deadline`, a reading of `time.monotonic`. With `overwrite`, each seed
    replaces its own run as it begins.
    """
    explicit = explicit_settings(name := resolve(algorithm), settings)
    config = config_class(name).layered(explicit)
    home = RunFolder(folder) if folder else None
    if home and home.checkpoints():
        raise InputError(
            f"{home} is one run, and --seeds needs a folder for several. Choose another --dir."
        )

    if (minutes := minutes_until(deadline)) and "steps" not in explicit:
        if (width or len(seeds)) < len(seeds):
            raise InputError(
                f"With --minutes and no --steps no seed ends early, so all {len(seeds)} must train "
                f"at once, but --jobs is {width}. Leave --jobs out, or give --steps."
            )
        width = len(seeds)
    until = minutes and time.time() + 60 * minutes

    waiting, again = list(seeds), "Without --overwrite, the" if overwrite else "The"

    def jobs() -> Iterator[Job]:
        for seed in seeds:
            if time.monotonic() >= deadline:
                notice(f"the time is up before seed {seed} began. {again} same command goes on.")
                return
            waiting.remove(seed)
            run = str(home.path / f"seed{seed}") if home else None
            own = {**settings, "seed": seed}
            yield Job(f"seed {seed}", algorithm, env, run, own, None, until, overwrite)

    failed = []
    try:
        for job, status in run_jobs(jobs(), len(seeds), width, address, config.device):
            if status == REFUSED:
                raise InputError(
                    f"{job.label} was refused as said above, so the others were stopped."
                )
            if status:
                failed.append(job.label)
    finally:
        if overwrite and waiting:
            notice(
                "--overwrite did not reach every seed. To replace the earlier runs of the rest, "
                f"give it again with --seeds {','.join(map(str, waiting))}."
            )
    if failed:
        raise RunError(
            f"{', '.join(failed)} failed, as said above. {again} same command resumes them."
        )
