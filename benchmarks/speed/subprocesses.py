"""Steps per second of `preset=fast` with its copies in one process or in several.

Run nothing else meanwhile.
"""

import tempfile
import time
from statistics import median

import tfddpg
from benchmarks.harness.results import report

ROWS = ("sac", "Hopper-v5"), ("sac", "Ant-v5"), ("ppo", "Ant-v5")
ROWS += ("sac", "BipedalWalker-v3"), ("ppo", "LunarLander-v3"), ("ppo", "CartPole-v1")
WAYS = {"subprocesses": 0}, {"subprocesses": 2}, {"subprocesses": 1, "step_in_main": True}
ROUNDS = 3
#: The steps that are timed. Warm-up and compiling are over by the first.
FIRST, LAST = 8_192, 24_576


def speed(algorithm: str, env: str, **settings: object) -> float:
    """That of one run."""
    times = {}

    def note(progress):
        times[progress.time_step] = time.perf_counter()

    config = {"preset": "fast", "eval_every": 0, "progress": False, **settings}
    with tempfile.TemporaryDirectory() as folder:
        tfddpg.train(algorithm, env, steps=LAST, dir=folder, config=config, callback=note)
    return (LAST - FIRST) / (times[LAST] - times[FIRST])


if __name__ == "__main__":
    for algorithm, env in ROWS:
        rounds = [[speed(algorithm, env, **way) for way in WAYS] for _ in range(ROUNDS)]
        cells = [f"{median(each):,.0f}" for each in zip(*rounds, strict=True)]
        ways = "`subprocesses=0`", "`subprocesses=2`", "`subprocesses=1`, `step_in_main`"
        task = {"task": f"{algorithm.upper()} on {env}"}
        report("subprocesses", task | dict(zip(ways, cells, strict=True)))
