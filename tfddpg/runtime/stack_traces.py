"""One stack trace for all the operations of a graph.

TensorFlow notes the Python stack at each operation, XLA spells it out as text, and both stay until
the process ends: 10 KB for an operation, and 7 MB for the smallest agent. They are shown only if an
operation fails as it runs. An error while tracing has Python's own traceback either way.
Without this, a dropped agent leaves 10 MB behind, and with it under 5.
`tf.debugging.disable_traceback_filtering()` gives each operation its own again.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tfddpg.runtime.backend import tf
from tfddpg.runtime.programs import building

try:
    from tensorflow.python.util import tf_stack
except ImportError:  # a private module: without it, each operation keeps its own
    tf_stack = None


@contextmanager
def one_stack_trace() -> Iterator[None]:
    """Applies to the operations that this thread makes inside."""
    if not (hasattr(tf_stack, "extract_stack") and tf.debugging.is_traceback_filtering_enabled()):
        yield
        return
    with building:
        extract, thread = tf_stack.extract_stack, threading.get_ident()
        shared = extract()

        def extract_stack(stacklevel: int = 1) -> Any:
            return shared if threading.get_ident() == thread else extract(stacklevel + 1)

        tf_stack.extract_stack = extract_stack
        try:
            yield
        finally:
            tf_stack.extract_stack = extract
