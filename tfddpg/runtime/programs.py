"""Freeing the compiled programs of agents that were dropped.

TensorFlow keeps every program that XLA has compiled until the process ends, some 5 MB and 180
memory mappings for the smallest agent, where Linux allows a process 65,530. Its cache cannot lose
one entry, but it is a resource of the device, so it can be deleted whole. Programs that are still
in use are then compiled again at their next call.

A program must not be running as it is deleted. Ours each have a lock. Other code's have none, so
nothing is deleted while the process has an XLA function that is not ours.
"""

import ctypes
import gc
import os
import sys
import threading
import time
import weakref
from contextlib import ExitStack
from typing import Protocol

from tfddpg.runtime.backend import tf

try:
    from tensorflow.core.framework.tensor_pb2 import TensorProto
    from tensorflow.python.eager.context import context as _eager_context
except ImportError:  # private modules: without them, the programs stay
    _eager_context = None

#: Held while anything is traced or built, which changes Python objects that graphs share.
building = threading.RLock()
#: The name of the pieces that XLA compiles inside a plain graph.
FUSED = "tfddpg_fused"
#: The cache's C++ type, as GCC and Clang name it, and as Microsoft's compiler does.
_CACHE_TYPES = (
    "N10tensorflow14DeviceCompilerIN3xla15LocalExecutableENS1_11LocalClientEEE",
    "class tensorflow::DeviceCompiler<class xla::LocalExecutable,class xla::LocalClient>",
)
#: A full garbage collection takes some tenths of a second once TensorFlow is loaded.
_SECONDS_BETWEEN_COLLECTIONS = 30.0


class Program(Protocol):
    """A traced function of ours, which runs only while `busy` is held."""

    busy: threading.Lock


class Programs:
    """Those that have been compiled since the cache was last deleted, by their functions' names."""

    def __init__(self) -> None:
        self._known: dict[str, weakref.ref[Program]] = {}
        self._collected: float | None = None

    def add(self, name: str, program: Program) -> None:
        """Note one before it first runs. The caller holds `building`."""
        self._known[name] = weakref.ref(program)

    def free_dropped(self) -> None:
        """Delete the cache if over two thirds of it is of no more use, which bounds recompiling."""
        with building, ExitStack() as held:
            self._collect_garbage()
            alive = {name: program for name, ref in self._known.items() if (program := ref())}
            worthwhile = len(self._known) > 3 * len(alive)
            if not (worthwhile and _eager_context and tf.executing_eagerly()):
                return
            for program in alive.values():
                if not program.busy.acquire(timeout=1):  # a long call, or one that this interrupts
                    return
                held.callback(program.busy.release)
            if not self._others_use_xla():
                _delete_cache()
                _return_free_pages()
                self._known = {name: self._known[name] for name in alive}

    def _collect_garbage(self) -> None:
        """An agent and its graphs refer to each other, and Python may leave such circles long."""
        now = time.monotonic()
        if self._collected is None:
            self._collected = now
        elif now - self._collected > _SECONDS_BETWEEN_COLLECTIONS and gc.isenabled():
            self._collected = now
            gc.collect()

    def _others_use_xla(self) -> bool:
        if tf.config.optimizer.get_jit() or "auto_jit" in os.environ.get("TF_XLA_FLAGS", ""):
            return True
        context = _eager_context()
        for name in context.list_function_names() - self._known.keys():
            try:
                if FUSED not in name and context.get_function_def(name).attr["_XlaMustCompile"].b:
                    return True
            except tf.errors.NotFoundError:  # it was dropped meanwhile
                continue
        return False


programs = Programs()


def _delete_cache() -> None:
    """On the CPU. An accelerator may still be running a program after its call has returned."""
    for cpu in tf.config.list_logical_devices("CPU"):
        with tf.device(cpu.name):
            for kind in _CACHE_TYPES:
                proto = TensorProto(dtype=tf.resource.as_datatype_enum)
                proto.resource_handle_val.add(
                    device=tf.identity(0.0).device,
                    container="localhost",
                    name="xla_device_compiler",
                    hash_code=_type_hash(kind),
                )
                handle = tf.io.parse_tensor(proto.SerializeToString(), tf.resource)
                tf.raw_ops.DestroyResourceOp(resource=handle, ignore_lookup_error=True)


def _return_free_pages() -> None:
    """Have glibc give the system what is free, which it otherwise keeps between blocks in use."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _type_hash(name: str) -> int:
    """TensorFlow's 64-bit hash of a text. Python is given only its remainders, so two are used."""
    low, remainder = (int(tf.strings.to_hash_bucket(name, count)) for count in (2**62, 5))
    return next(whole for whole in range(low, 2**64, 2**62) if whole % 5 == remainder)
