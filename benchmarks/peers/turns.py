"""A worker's side of `harness/timing.py`."""

import sys
import time


class Turns:
    """Called after every step or iteration. It pauses the training at the end of each block.

    Attributes:
        inside: The seconds of this block that an environment has counted as its own.
    """

    def __init__(self, block: int, warm_up: int = 0) -> None:
        self._block, self._next = block, warm_up + block
        self._since, self.inside = time.perf_counter(), 0.0

    def __call__(self, steps: int) -> bool:
        """Returns whether to go on."""
        if steps < self._next:
            return True
        print(time.perf_counter() - self._since, self.inside, file=sys.__stdout__, flush=True)
        self._next += self._block
        going = bool(sys.stdin.readline())
        self._since, self.inside = time.perf_counter(), 0.0
        return going
