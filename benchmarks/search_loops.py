"""What `bounded_loops` costs or gains on a device. Run nothing else meanwhile.

The model is that of `search_speed.py`. The two forms take turns, and the medians count.
"""

import argparse
import time
from itertools import product

import numpy as np
from search_speed_worker import SHAPES, model

from tfddpg.runtime.backend import tf
from tfddpg.search import Search

BATCH, TURNS = 64, 15


def milliseconds(search: Search, observations: np.ndarray, seed: int) -> float:
    """The time of one call."""
    began = time.perf_counter()
    search(observations, seed=seed)
    return 1e3 * (time.perf_counter() - began)


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    device = parser.parse_args().device
    shape = BATCH, SHAPES["representation"][0]
    observations = np.float32(np.random.default_rng(0).normal(size=shape))
    functions = model(tf.tanh, tf.concat, tf.one_hot)
    print("| search | simulations | ms, usual | ms, bounded | ratio |\n|-|-|-|-|-|")
    for kind, count in product(("gumbel", "puct"), (16, 50)):
        settings = {"search": kind, "num_simulations": count, "device": device}
        forms = [Search(*functions, bounded_loops=each, **settings) for each in (False, True)]
        turns = [[milliseconds(form, observations, n) for form in forms] for n in range(TURNS)]
        usual, bounded = np.median(turns[1:], axis=0)
        print(f"| {kind} | {count} | {usual:.1f} | {bounded:.1f} | {bounded / usual:.1f} |")


if __name__ == "__main__":
    main()
