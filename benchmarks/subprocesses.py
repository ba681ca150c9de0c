"""Steps per second of `preset=fast` on MuJoCo, with its copies in one process or in two.

Run nothing else meanwhile.
"""

import tempfile
import time

import tfddpg

ROWS = ("sac", "Hopper-v5"), ("sac", "Ant-v5"), ("ppo", "Ant-v5")
#: The steps that are timed. Warm-up and compiling are over by the first.
FIRST, LAST = 8_192, 24_576


def speed(algorithm: str, env: str, subprocesses: int) -> float:
    """That of one run."""
    times = {}

    def note(progress):
        times[progress.time_step] = time.perf_counter()

    config = {"preset": "fast", "subprocesses": subprocesses, "eval_every": 0, "progress": False}
    with tempfile.TemporaryDirectory() as folder:
        tfddpg.train(algorithm, env, steps=LAST, dir=folder, config=config, callback=note)
    return (LAST - FIRST) / (times[LAST] - times[FIRST])


if __name__ == "__main__":
    print("| task | one process | `subprocesses=2` | ratio |\n|-|-|-|-|")
    for algorithm, env in ROWS:
        one, two = speed(algorithm, env, 0), speed(algorithm, env, 2)
        print(f"| {algorithm.upper()} on {env} | {one:,.0f} | {two:,.0f} | {two / one:.2f} |")
