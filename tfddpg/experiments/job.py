"""One run among several. `python -m tfddpg.experiments.job` does the one on standard input."""

import json
import os
import signal
import sys
import threading
import time
import traceback
from typing import Any, NamedTuple

import psutil

from tfddpg.core.errors import InputError, RunError, notice
from tfddpg.run.signals import minutes_until
from tfddpg.run.training import train

DONE, FAILED, REFUSED = 0, 1, 2


class Job(NamedTuple):
    """Plain data.

    Attributes:
        label: What its lines begin with.
        trial: The folder of a study and the number of a trial, if it is one.
        until: When it stops and saves, by `time.time`, which other machines share.
        overwrite: Whether it starts again in place of the run in its folder.
    """

    label: str
    algorithm: str
    env: str | None
    folder: str | None
    settings: dict[str, Any]
    trial: tuple[str, int] | None = None
    until: float | None = None
    overwrite: bool = False


def work(job: Job) -> int:
    """Do a job in this process, and give its exit status. A signal ends the program."""
    try:
        if job.trial:
            from tfddpg.experiments.study import run_trial

            run_trial(*job.trial, job.algorithm, job.env, str(job.folder), job.settings)
        else:
            minutes = job.until and minutes_until(time.monotonic() + job.until - time.time())
            options: dict[str, Any] = {"minutes": minutes, "overwrite": job.overwrite}
            train(job.algorithm, job.env, dir=job.folder, config=job.settings, **options)
    except (InputError, RunError) as error:
        notice(f"error: {error}")
        return REFUSED if isinstance(error, InputError) else FAILED
    except Exception:  # the user's environment, as a rule. The other jobs go on
        traceback.print_exc()
        return FAILED
    return DONE


def _stop_with_the_parent(pipe: int) -> None:
    """The pipe closes when the parent wants a stop, and also when it is killed."""
    os.read(pipe, 1)
    if sys.platform == "win32":  # where os.kill would give no time to save
        signal.raise_signal(signal.SIGTERM)
    else:
        os.kill(os.getpid(), signal.SIGTERM)


def _take_standard_input() -> int:
    """Move its pipe out of reach. On Windows, loading a library waits for any read of it."""
    pipe = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


if __name__ == "__main__":
    given, cores = json.loads(sys.stdin.readline())
    if cores and psutil.LINUX:
        psutil.Process().cpu_affinity(cores)
    threading.Thread(
        target=_stop_with_the_parent, args=[_take_standard_input()], daemon=True
    ).start()
    sys.exit(work(Job(*given)))
