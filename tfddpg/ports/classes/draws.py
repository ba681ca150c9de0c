"""The random numbers of the ported classes: a seed, a stream and a count that checkpoints keep."""

import threading

import numpy as np

#: Held while a count moves on, so that no two threads draw the same numbers. It is not an object's
#: own, since programs copy and pickle their noise and their buffers.
drawing = threading.Lock()


def seed_or_global(seed: int | None = None) -> int:
    """The seed, or one from NumPy's global generator, so that `np.random.seed` repeats a run."""
    return int(np.random.randint(2**31)) if seed is None else seed
