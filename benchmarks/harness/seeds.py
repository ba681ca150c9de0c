"""Training and scoring several seeds through the command line, one on each core."""

import argparse
import json
import os
import queue
import shlex
import subprocess
import sys
import time
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

SEEDS, REFERENCE_SPEED = 3, 50
#: No seed from here on has had a part in choosing a preset.
FRESH = 10


def each_seed(
    tasks: dict[str, tuple[str, list[str]]],
    home: Path,
    seeds: dict[str, int] | None = None,
    first: int = 0,
) -> dict[str, list[list[dict]]]:
    """By task and seed, what each `eval --json` said, with the `minutes` that training took.

    A task is the arguments of `train`, and those of each `eval`. Its runs are `NAME-seedS`.
    `seeds` gives their number by task, where that is not `SEEDS`. They count from `first`.
    """
    home.mkdir(exist_ok=True)
    cores: queue.Queue[int] = queue.Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def result(name: str, seed: int) -> list[dict]:
        (training, scorings), folder = tasks[name], home / f"{name}-seed{seed}"
        file = folder.with_suffix(".json")
        if not file.exists():
            core, began = cores.get(), time.monotonic()
            tool = ["taskset", "-c", str(core), sys.executable, "-m", "tfddpg"]
            try:
                train = ["train", *shlex.split(training), "--seed", str(seed), "--dir", folder]
                subprocess.run([*tool, *train], check=True, stdout=sys.stderr)
                taken = {"minutes": (time.monotonic() - began) / 60}
                commands = [[*tool, "eval", folder, "--json", *shlex.split(x)] for x in scorings]
                scores = [json.loads(subprocess.check_output(c)) | taken for c in commands]
            finally:
                cores.put(core)
            file.write_text(json.dumps(scores))
        return json.loads(file.read_text())

    with ThreadPoolExecutor(cores.qsize()) as pool:
        jobs = {
            name: [
                pool.submit(result, name, first + seed)
                for seed in range((seeds or {}).get(name, SEEDS))
            ]
            for name in tasks
        }
    return {name: [job.result() for job in own] for name, own in jobs.items()}


def as_asked(
    tasks: dict[str, tuple[str, list[str]]], description: str | None
) -> dict[str, list[list[dict]]]:
    """`each_seed` for the tasks that the command line names."""
    options = _options(argparse.ArgumentParser(description=description), tasks)
    return each_seed({name: tasks[name] for name in options.tasks}, options.dir)


def _options(parser: argparse.ArgumentParser, tasks: Collection[str]) -> argparse.Namespace:
    parser.add_argument("tasks", nargs="*", help=f"any of: {', '.join(tasks)} (default: all)")
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark"))
    options = parser.parse_args()
    if unknown := set(options.tasks) - set(tasks):
        parser.error(f"there is no task {unknown.pop()}")
    options.tasks = options.tasks or list(tasks)
    return options


def spread(values: list[float], form: str = ".3g") -> str:
    """The median, and each seed."""
    between = "; " if "," in form else ", "
    return f"{median(values):{form}} ({between.join(format(value, form) for value in values)})"


def games(scores: Iterable[dict]) -> str:
    """Each seed's wins, draws and losses, where it played any."""
    return ", ".join(f"{x['wins']}-{x['draws']}-{x['losses']}" for x in scores if "wins" in x)


def timed_options(description: str | None, tasks: Collection[str]) -> argparse.Namespace:
    """The command line of a benchmark whose minutes are those of the reference machine."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--speed",
        type=float,
        default=REFERENCE_SPEED,
        help="steps a second of Stable-Baselines3's default SAC on HalfCheetah, on one core here",
    )
    parser.add_argument("--seeds", type=int, default=SEEDS)
    options = _options(parser, tasks)
    options.minute = REFERENCE_SPEED / options.speed
    return options
