"""What a run changes in its process. An import changes none of it."""

import ctypes
import os
import sys
from functools import cache

from tfddpg.runtime.backend import tf
from tfddpg.runtime.xla_flags import apply_gpu_flags


@cache
def prepare_process() -> None:
    """Called before anything is placed on a device or compiled."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it takes all of a GPU at once
    apply_gpu_flags()
    # A GPU would round the factors of float32 products to 10 bits, with which MuZero often stalls.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """Have glibc reuse large blocks, since XLA allocates its scratch space anew at each call.

    By default such blocks go back to the kernel, and every call pays to fault them in again.
    """
    if sys.platform != "linux" or any(name.startswith("MALLOC_") for name in os.environ):
        return
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt is not None:
        trim_threshold, most_mappings = -1, -4
        mallopt(most_mappings, 0)
        mallopt(trim_threshold, 256 << 20)
