"""What users call besides training, on a small and a large task, each beside a floor.

A floor is the part of the work that no library could avoid. It needs the extras mujoco, datasets,
export and plots. Run nothing else meanwhile.
"""

import argparse
import copy
import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, pairwise
from pathlib import Path

import gymnasium as gym
import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfddpg
from benchmarks.harness.results import report
from benchmarks.tasks.breakthrough import Breakthrough

TASKS, ROWS, QUIET = ("Pendulum-v1", "Humanoid-v5"), 20_000, {"eval_every": 0, "progress": False}
#: What is timed, the floor's name, the two pieces of work, and how often each is done in a timing.
Case = tuple[str, str, Callable[[], object], Callable[[], object], int]


def seconds(work: Callable[[], object], times: int) -> float:
    """The least of three timings, so that the first may compile."""
    taken = []
    for _ in range(3):
        began = time.perf_counter()
        for _ in range(times):
            work()
        taken.append((time.perf_counter() - began) / times)
    return min(taken)


def python(*arguments: object) -> None:
    """Run a new interpreter."""
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def play(env: gym.Env, steps: int) -> None:
    """So many steps with no policy."""
    env.reset(seed=0)
    for _ in range(steps):
        if any(env.step(env.action_space.low * 0)[2:4]):
            env.reset()


def write_log(path: Path, env: gym.Env) -> None:
    """`ROWS` steps of random numbers that fit the task."""
    (sensors,), (actions,) = env.observation_space.shape, env.action_space.shape
    names = [f"obs_{i}" for i in range(sensors)] + [f"action[{i}]" for i in range(actions)]
    rows = np.random.default_rng(0).uniform(-0.3, 0.3, (ROWS, len(names) + 1))
    np.savetxt(path, rows, "%.6f", ",", header=",".join([*names, "reward"]), comments="")


def single_agent(task: str, new: Callable[[], Path]) -> Iterator[Case]:
    """The cases of one task. `new` gives an unused path."""
    env, run = gym.make(task), new()
    agent = tfddpg.train("sac", task, steps=3_000, dir=run, config=QUIET)
    importing = partial(python, "-c", "import tensorflow")
    train = ["-m", "tfddpg", "train", "sac", "--env", task, "--eval-every=0", "--steps=1"]
    first = ["--set", "learning_starts=0"]
    yield (
        "first update",
        "importing TensorFlow",
        lambda: python(*train, *first, "--dir", new()),
        importing,
        1,
    )

    widths = *env.observation_space.shape, *agent.config.net_arch, *env.action_space.shape
    kernels = [np.ones(shape, np.float32) for shape in pairwise(widths)]

    def products(x: np.ndarray) -> None:
        for kernel in kernels:
            x = np.maximum(x @ kernel, 0)

    for size, times in (1, 1_000), (1_024, 20):
        seen = np.zeros((size, widths[0]), np.float32).squeeze()
        ours, floor = partial(agent.predict, seen), partial(products, seen)
        yield f"predict for {size:,}", "the actor's products", ours, floor, times

    playing = partial(play, env, sum(tfddpg.evaluate(agent, task, episodes=20).lengths))
    yield "evaluate", "its steps", partial(tfddpg.evaluate, agent, task, episodes=20), playing, 1
    yield "record", "its steps", lambda: tfddpg.record(agent, new(), task, episodes=20), playing, 1

    write_log(log := new().with_suffix(".csv"), env)

    def learn() -> None:
        tfddpg.train("bc", task, dataset=log, steps=1, dir=new(), config=QUIET | {"train_freq": 1})

    def parse() -> None:
        with log.open(newline="") as file:
            np.array([*csv.reader(file)][1:], np.float32)

    yield "first update from a CSV log", "parsing it", learn, parse, 1
    loading = partial(tfddpg.load, run)
    yield "export to ONNX", "loading the run", lambda: tfddpg.export(run, "onnx", new()), loading, 1

    def read_curves() -> None:
        EventAccumulator(str(run / "log")).Reload()

    def write_report() -> None:
        tfddpg.report(run, new().with_suffix(".html"))

    yield "report", "reading its curves", write_report, read_curves, 1


def python_game(new: Callable[[], Path]) -> Iterator[Case]:
    """AlphaZero on a game that it can only copy."""
    settings, game = QUIET | {"num_simulations": 16, "learning_starts": 0}, Breakthrough()
    game.reset()
    move = int(game.infos["white"]["action_mask"].argmax())

    def train() -> None:
        tfddpg.train("alphazero", Breakthrough, steps=2_048, dir=new(), config=settings)

    def simulate() -> None:
        for _ in range(2_048 * 16):
            copy.deepcopy(game).step(move)

    yield "2,048 moves of AlphaZero", "a copy and a move for each simulation", train, simulate, 1


def main() -> None:
    """Print a row for each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="time only the cases that have one of these")
    words, numbers = parser.parse_args().words, count()
    with tempfile.TemporaryDirectory() as home:

        def new() -> Path:
            return Path(home, str(next(numbers)))

        cases = {task: single_agent(task, new) for task in TASKS} | {
            "Breakthrough": python_game(new)
        }
        for task, own in cases.items():
            for name, floor, work, least, times in own:
                if not words or any(word in name for word in words):
                    ours, theirs = seconds(work, times), seconds(least, times)
                    row = {"call": name, "task": task, "ms": f"{1e3 * ours:,.2f}", "floor": floor}
                    report("interfaces", row | {"times the floor": f"{ours / theirs:.1f}"}, keys=2)


if __name__ == "__main__":
    main()
