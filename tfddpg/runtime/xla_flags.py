"""The flags that XLA needs on a GPU.

XLA reads `XLA_FLAGS` once, at its first use, and ignores later changes without a word. A program
that has compiled anything before it calls us would keep the faulty pass. So XLA's own parser is
called again: on our flags, and then on the user's. Theirs thus win, the lists of disabled passes
add up, and the variable stays as it was for JAX and for other programs.
"""

import ctypes
import os
import sys
from pathlib import Path
from unittest.mock import patch

from tfddpg.core.errors import InputError
from tfddpg.runtime.backend import tf

GPU_FLAGS = (
    # With this pass, MADDPG's update does not compile on an H100, and MuZero's loss is NaN.
    "--xla_disable_hlo_passes=triton-softmax-rewriter",
    # CUDA graphs launch a whole program at once, its loops included.
    "--xla_gpu_enable_command_buffer=FUSION,CUBLAS,CUBLASLT,CUDNN,WHILE,CONDITIONAL",
    "--xla_gpu_graph_min_graph_size=1",
)
#: `xla::ParseDebugOptionFlagsFromEnv(bool reset_envvar)`. Python has no binding for it.
_PARSER = "_ZN3xla28ParseDebugOptionFlagsFromEnvEb"


def apply_gpu_flags() -> None:
    """They hold for all that this process compiles from now on, and change nothing on a CPU."""
    if sys.platform != "linux" or not tf.test.is_built_with_cuda():
        return
    try:
        library = ctypes.CDLL(str(Path(tf.sysconfig.get_lib(), "libtensorflow_framework.so.2")))
        parse = library[_PARSER]
    except (OSError, AttributeError) as error:
        _require_flags_from_the_user(error)
        return
    parse.argtypes = [ctypes.c_bool]
    parse.restype = None
    with patch.dict(os.environ, XLA_FLAGS=" ".join(GPU_FLAGS)):
        parse(True)
    parse(True)


def _require_flags_from_the_user(error: Exception) -> None:
    if tf.config.get_visible_devices("GPU") and "triton-softmax-rewriter" not in os.environ.get(
        "XLA_FLAGS", ""
    ):
        raise InputError(
            "A faulty pass of XLA must be off on a GPU, but this build of TensorFlow does not let "
            f"tfddpg switch it off ({error}). Start Python with XLA_FLAGS='{' '.join(GPU_FLAGS)}', "
            "or hide the GPU with CUDA_VISIBLE_DEVICES=-1."
        )
