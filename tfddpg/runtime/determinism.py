"""TensorFlow's deterministic operations, for our own programs alone.

The switch is one for the whole process. Left on, it would make every unseeded random operation in
a user's environment or callback an error, so it is on only while a program of ours needs it.
"""

import threading

from tfddpg.runtime.backend import tf  # noqa: F401 (it starts TensorFlow quietly)

# isort: split
from tensorflow.python.framework import config  # only the private module can switch it off


class _DeterministicOps:
    """A context that any number of threads may be in. The last to leave restores the switch."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._was_on = False

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._was_on = config.is_op_determinism_enabled()
                config.enable_op_determinism()
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not (self._inside or self._was_on):
                config.disable_op_determinism()


deterministic_ops = _DeterministicOps()
