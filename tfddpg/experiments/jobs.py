"""Running jobs side by side: on this machine's cores and GPUs, or on a Ray cluster."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from itertools import cycle, islice
from typing import Any, NamedTuple

from tfddpg.core.device_names import kind_and_number
from tfddpg.core.errors import say
from tfddpg.core.machine import core_count, own_cores
from tfddpg.core.paths import starting_directory
from tfddpg.experiments.job import FAILED, Job, work
from tfddpg.run.remote.cluster import ONE_THREAD, connected
from tfddpg.run.signals import StopRequest

_POLL_SECONDS = 0.2


class Slot(NamedTuple):
    """The share of this machine that one job gets."""

    cores: list[int]
    gpu: str | None = None


def visible_gpus() -> list[str]:
    """Their ids, found without loading TensorFlow."""
    if (given := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in given.split(",") if name and name != "-1"]
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    return [str(number) for number in range(listed.stdout.count("(UUID: GPU-"))]


def share_out(count: int, cores: list[int], gpus: list[str]) -> list[Slot]:
    """Equal shares, so that a run gets as many threads whichever slot resumes it."""
    each = max(1, len(cores) // count)
    next_core, next_gpu = cycle(cores), cycle(gpus)
    return [Slot(list(islice(next_core, each)), next(next_gpu, None)) for _ in range(count)]


def in_a_process(job: Job, slot: Slot, directory: str, stop: Callable[[], bool] = bool) -> int:
    """Run a job in a process of its own, pass its lines on, and give its exit status."""
    gpu = {} if slot.gpu is None else {"CUDA_VISIBLE_DEVICES": slot.gpu}
    process = subprocess.Popen(
        [sys.executable, "-m", "tfddpg.experiments.job"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=directory,
        env=os.environ | gpu | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
        encoding="utf-8",
        errors="replace",
        start_new_session=True,  # Ctrl-C reaches it through us, and so only once
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same for Windows
    )
    assert process.stdin

    def echo() -> None:
        for line in process.stdout or ():
            if line.strip():
                say(f"[{job.label}] {line.rstrip()}", sys.stderr)

    (reader := threading.Thread(target=echo, daemon=True)).start()
    with suppress(OSError, KeyboardInterrupt), process.stdin:  # its end asks the job to stop
        print(json.dumps([job, slot.cores]), file=process.stdin, flush=True)
        while process.poll() is None and not stop():
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
    while (status := process.poll()) is None:
        with suppress(KeyboardInterrupt):  # Ray cancels a task so, and the job must still save
            process.wait()
    reader.join(5)
    return status


def _as_a_task(job: Job, directory: str) -> int:
    """A cluster that was started in the background ignores SIGINT, by which Ray cancels."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return in_a_process(job, Slot([]), directory)


def _on_ray(ray: Any, job: Job, gpus: int, directory: str, stop: Callable[[], bool]) -> int:
    """Ray starts a job again if its node is lost, and the run then resumes."""
    options = {"max_retries": 3, "runtime_env": {"env_vars": ONE_THREAD}}
    task = ray.remote(num_cpus=1, num_gpus=gpus, **options)(_as_a_task)
    result = task.remote(job, directory)
    is_cancelled = False
    while not ray.wait([result], timeout=_POLL_SECONDS)[0]:
        if stop() and not is_cancelled:
            is_cancelled = True
            ray.cancel(result)
    try:
        status: int = ray.get(result)
    except ray.exceptions.TaskCancelledError:
        return FAILED
    except ray.exceptions.RayError as error:
        say(f"[{job.label}] {error}", sys.stderr)
        return FAILED
    return status


def run_jobs(
    jobs: Iterator[Job], most: int, width: int | None, address: str | None, device: str = "auto"
) -> Iterator[tuple[Job, int]]:
    """Each job with its exit status, as it ends. A job is taken only once it can begin.

    After a signal the jobs save and stop, and the program then ends as that signal asks.

    Args:
        most: How many jobs there can be.
        width: How many run at once. By default one for each GPU, or else for each core.
    """
    kind, number = kind_and_number(device)
    wants_gpu = kind in ("AUTO", "CUDA", "GPU")
    cores, gpus = own_cores(), visible_gpus() if wants_gpu else []
    if number is not None and gpus:
        gpus, width = [], width or 1  # each job sees them all, and takes the one that is named
    with ExitStack() as stack:
        ray = stack.enter_context(connected(address)) if address else None
        room = len(gpus) or core_count()  # a search is 15 times slower on a shared card
        if ray:
            found = ray.cluster_resources()
            on_gpus = int(found.get("GPU", 0) > 0 and wants_gpu)
            room = int(found.get("GPU" if on_gpus else "CPU", 1))
        width = max(1, min(width or room, most))
        if width == 1 and not ray:
            yield from ((job, work(job)) for job in jobs)
            return
        stop, abandoned = stack.enter_context(StopRequest()), threading.Event()
        pool, free = stack.enter_context(ThreadPoolExecutor(width)), share_out(width, cores, gpus)
        stack.callback(abandoned.set)
        running: dict[Future[int], tuple[Job, Slot]] = {}

        def over() -> bool:
            return stop() or abandoned.is_set()

        while True:
            while free and not stop() and (job := next(jobs, None)):
                slot = free.pop(0)
                call = (_on_ray, ray, job, on_gpus) if ray else (in_a_process, job, slot)
                running[pool.submit(*call, str(starting_directory()), over)] = job, slot
            if not running:
                break
            # On Windows, Ctrl-C is not noticed during a wait.
            for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                job, slot = running.pop(future)
                free.append(slot)
                if not stop():
                    yield job, future.result()
    stop.honour()
