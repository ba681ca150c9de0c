"""Libraries that take turns at blocks of steps, so that a drifting machine treats them alike."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from itertools import chain
from pathlib import Path
from statistics import median, quantiles

from benchmarks import PEERS, ROOT

CORES = sorted(os.sched_getaffinity(0))


@cache
def limit(python: str, dtype: str) -> float:
    """The processor's most operations per second, as the peers' interpreter finds them."""
    script = ROOT / "benchmarks" / "speed" / "speed_limit.py"
    found = float(subprocess.check_output([python, script, dtype]))
    print(f"The limit in {dtype} is {found / 1e9:.0f} GFLOPS.", file=sys.stderr)
    return found


class Worker:
    """One library, paused between blocks."""

    def __init__(
        self,
        python: str,
        library: str,
        script: str,
        row: str,
        block: int,
        threads: int,
        stack: ExitStack,
    ) -> None:
        self.library, self.threads, self._block = library, threads, block
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._errors = folder / "errors.txt"
        self._process = subprocess.Popen(
            [python, PEERS / script, library, row, str(threads), folder / "run"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(self._errors.open("w")),
            text=True,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:threads]),  # JAX has no other dial
        )
        stack.callback(self._process.communicate)
        self._first, _ = self._answer()
        self.speeds: list[float] = []
        self.inside: list[float] = []  # the share of each block spent in timed environments

    def _answer(self) -> list[float]:
        line = self._process.stdout.readline()
        if not line:
            sys.exit(f"{self.library} failed:\n{self._errors.read_text()}")
        return [float(number) for number in line.split()]

    def take_turn(self) -> None:
        """Time one more block."""
        print(file=self._process.stdin, flush=True)
        seconds, inside = self._answer()
        self.speeds.append(self._block / seconds)
        self.inside.append(inside / seconds)

    @property
    def compile_seconds(self) -> float:
        """What the start took beyond an ordinary block."""
        return max(0.0, self._first - self._block / median(self.speeds))

    @property
    def with_cores(self) -> str:
        """The speeds, and the cores that gave them."""
        return f"{self} on {self.threads}"

    def over(self, other: "Worker") -> str:
        """The ratio of the median speeds."""
        return f"{median(self.speeds) / median(other.speeds):.2f}"

    def share_of_limit(self, operations: float, python: str, dtype: str) -> str:
        """How near the processor's limit it runs, if a step needs so many operations."""
        return f"{median(self.speeds) * operations / limit(python, dtype):.0%}"

    def __str__(self) -> str:
        low, middle, high = quantiles(self.speeds, n=4)
        digits = 1 if middle < 100 else 0
        return f"{middle:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"


def contest(job: tuple[str, str, int], peers: str, rounds: int, python: str) -> list[Worker]:
    """tfddpg, and each peer at its better thread count, on a script, a row and a size of block.

    Args:
        peers: Their names, with spaces between.
    """
    with ExitStack() as stack:
        ours = Worker(sys.executable, "tfddpg", *job, len(CORES), stack)
        theirs = [
            [Worker(python, peer, *job, threads, stack) for threads in sorted({1, len(CORES)})]
            for peer in peers.split()
        ]
        for _ in range(rounds):
            for worker in chain([ours], *theirs):
                worker.take_turn()
    return [ours, *(max(own, key=lambda worker: median(worker.speeds)) for own in theirs)]
