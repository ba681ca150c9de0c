"""TensorFlow, started quietly and quickly. The library imports `tf` from here alone.

TensorFlow's C++ code writes to standard error while it loads, whatever its log level. That text
is captured, the known chatter is dropped, and everything else is passed on. Setting
TF_CPP_MIN_LOG_LEVEL yourself to 0 or 1 shows it all.
"""

import contextlib
import gc
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

_CHATTER = re.compile(
    r"^(I\d{4} |WARNING: All log messages before absl|To enable the following instructions"
    r"|=== Source Location Trace|external/xla/\S+:\d+$|$)"
    r"|failed call to cuInit|Unable to register cu\w+ factory|computation placer already"
)


def without_chatter(text: str) -> str:
    """The lines of TensorFlow's start-up output that a user should see."""
    return "".join(line for line in text.splitlines(True) if not _CHATTER.search(line.strip()))


@contextlib.contextmanager
def _filtered_stderr(keep: Callable[[str], str] = without_chatter) -> Iterator[None]:
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") in ("0", "1"):
        yield
        return
    sys.stderr.flush()
    real = os.dup(2)
    with tempfile.TemporaryFile() as captured:
        os.dup2(captured.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(real, 2)
            os.close(real)
            captured.seek(0)
            sys.stderr.write(keep(captured.read().decode(errors="replace")))


def quietly() -> contextlib.AbstractContextManager[None]:
    """Drop all that is written to standard error, as converters narrate every pass."""
    return _filtered_stderr(lambda _: "")


@contextlib.contextmanager
def _quick_import() -> Iterator[None]:
    """Put off two things that take almost half of TensorFlow's import: Keras, and collections.

    TensorFlow tries to load one module of Keras at once, and otherwise loads it on first use.
    """
    module, collecting = "keras.src.optimizers", gc.isenabled()
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        if sys.modules[module] is None:
            del sys.modules[module]
        if collecting:
            gc.enable()


@contextlib.contextmanager
def _environment(**defaults: str) -> Iterator[None]:
    """Set those variables that the user has not, and take them out again afterwards."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


# TensorFlow reads both variables once, as it loads. oneDNN is off by default on many processors.
with (
    _filtered_stderr(),
    _quick_import(),
    _environment(TF_CPP_MIN_LOG_LEVEL="2", TF_ENABLE_ONEDNN_OPTS="1"),
):
    import tensorflow as tf

    tf.config.list_physical_devices()  # looking for GPUs is the noisiest part

__all__ = ["quietly", "tf", "without_chatter"]


def saved_model_type() -> Any:
    """The message in a `saved_model.pb`."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    return SavedModel


def jax2tf() -> Any:
    """JAX's converter, which imports TensorFlow itself."""
    from jax.experimental import jax2tf

    return jax2tf
