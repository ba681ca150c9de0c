"""Run by test_dropping.py in a process of its own, since XLA's cache is the whole process's."""

import ctypes
import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled
from tfddpg.runtime.programs import programs

X, STEPS = np.zeros(3, np.float32), 100
#: A program that stays has 3 mappings. Beside one in use, up to a dozen more have been seen to come
#: and go, which is a third for each of these rounds.
ROUNDS, HALF_A_PROGRAM = 36, 1.5


def count_up(x):
    for _ in range(STEPS):
        x = tf.abs(x + 1)
    return [x]


def kept_after(rounds, function):
    """The bytes and the memory mappings that stay for each program that was run and dropped."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = type(
        "Info", (ctypes.Structure,), {"_fields_": [("all", ctypes.c_size_t * 10)]}
    )
    sizes = []
    for _ in range(2):
        for _ in range(rounds):
            Compiled(function, "dropped")(X)
        gc.collect()
        programs.free_dropped()
        sizes.append([mallinfo().all[7], len(Path("/proc/self/maps").read_text().splitlines())])
    return np.diff(sizes, axis=0)[0] / rounds


def main():
    size, _ = kept_after(1, count_up)
    assert size < 2 * STEPS * 8000, f"{size / 2 / STEPS} bytes stay for each operation"
    _, mappings = kept_after(ROUNDS, lambda x: [x * 2])
    assert mappings < 1, f"{mappings} mappings stay"

    live, done = Compiled(lambda x: [x + 1], "live"), threading.Event()

    def serve():
        while not done.is_set():
            assert live(X)[0].tolist() == [1, 1, 1]

    with ThreadPoolExecutor(1) as pool:
        served = pool.submit(serve)
        try:
            _, mappings = kept_after(ROUNDS, lambda x: [x * 2])
        finally:
            done.set()
        served.result()
    assert mappings < 1, f"{mappings} mappings stay beside a program in use"

    theirs = tf.function(lambda x: x + 2, jit_compile=True)
    theirs(X)
    _, mappings = kept_after(ROUNDS, lambda x: [x * 2])
    assert mappings > HALF_A_PROGRAM, "the cache was deleted under other code's function"


if __name__ == "__main__":
    main()
