"""An XLA-compiled function from NumPy arrays to NumPy arrays, with little cost per call."""

import re
import threading
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.runtime.backend import tf
from tfddpg.runtime.devices import chosen, surely_on_host
from tfddpg.runtime.fusion import tracing
from tfddpg.runtime.process import prepare_process
from tfddpg.runtime.programs import building, programs
from tfddpg.runtime.stack_traces import one_stack_trace

try:
    from tensorflow.python.eager.context import context as _eager_context
except ImportError:  # a private module: without it, calls take the public route
    _eager_context = None

#: Its `arguments` are those of this thread's call of a `Nested`, in case that must be traced.
_calling = threading.local()


class Compiled:
    """Wraps a function of tensors that returns a list of tensors.

    It is traced once for each set of argument shapes. Calls go straight to TensorFlow's runtime,
    past the argument binding of `tf.function`, which costs as much as a small update.
    Without `jit` it is a plain graph, in which only the `fused` pieces are compiled.
    Any thread may call it.
    """

    def __init__(
        self, function: Callable[..., Sequence[tf.Tensor]], name: str, *, jit: bool = True
    ) -> None:
        def named(*tensors: tf.Tensor) -> list[tf.Tensor]:
            with tracing(plain=not jit), one_stack_trace():
                return list(function(*tensors))

        prepare_process()
        programs.free_dropped()
        named.__name__ = name
        self.function = tf.function(named, jit_compile=jit, autograph=False)
        self._device = chosen.get()
        self._calls: dict[tuple[Any, ...], _Call] = {}

    @classmethod
    def procedure(cls, function: Callable[[], None], name: str) -> "Compiled":
        """A function that only changes variables."""

        def run() -> list[tf.Tensor]:
            function()
            return []

        return cls(run, name)

    @property
    def traces(self) -> int:
        """How many times the function has been traced."""
        return len(self._calls)

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        if self._device is None:
            return self._call(arrays)
        with tf.device(self._device):
            return self._call(arrays)

    def _call(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        signature = tuple([(array.shape, array.dtype) for array in arrays])
        call = self._calls.get(signature)
        if call is None:
            with building:
                if signature not in self._calls:  # or another thread has just traced it
                    on_host = surely_on_host(self._device)
                    self._calls[signature] = _Call(self.function, arrays, on_host)
                call = self._calls[signature]
        return call(arrays)


class Nested:
    """`Compiled` for arguments and results that are dicts and tuples, of the same form each time.

    Whatever in the result is not a tensor is taken to be the same at every call.
    """

    def __init__(self, function: Callable[..., Any], name: str, *, jit: bool = True) -> None:
        self._function, self._compiled = function, Compiled(self._flat, name, jit=jit)
        self._build: Callable[[list[np.ndarray]], Any] = list

    def _flat(self, *tensors: tf.Tensor) -> list[tf.Tensor]:
        result = self._function(*tf.nest.pack_sequence_as(_calling.arguments, list(tensors)))
        outputs: list[tf.Tensor] = []
        self._build = _builder(result, outputs)
        return outputs

    def __call__(self, *arguments: Any) -> Any:
        _calling.arguments = arguments
        arrays = self._compiled(*tf.nest.flatten(arguments))
        _calling.arguments = None
        return self._build(arrays)


def _builder(form: Any, outputs: list[tf.Tensor]) -> Callable[[list[np.ndarray]], Any]:
    """Append the tensors of `form` to `outputs`, and give the function that puts arrays back.

    `tf.nest.pack_sequence_as` does that too, but costs as much as a small search.
    """
    if tf.is_tensor(form):
        outputs.append(form)
        return itemgetter(len(outputs) - 1)
    if isinstance(form, dict):
        named = {name: _builder(x, outputs) for name, x in form.items()}
        return lambda arrays: {name: build(arrays) for name, build in named.items()}
    if isinstance(form, tuple | list):
        parts, kind = [_builder(x, outputs) for x in form], getattr(form, "_make", type(form))
        return lambda arrays: kind([build(arrays) for build in parts])
    return lambda _: form


def by_mode(act: Callable[..., Any], name: str) -> dict[str, Nested]:
    """A policy's graph of `act`, compiled for each of its modes."""
    return {mode: Nested(partial(act, mode=mode), name) for mode in ("train", "sample", "greedy")}


class _Call:
    """The function for one set of shapes.

    Making a tensor is slow too, so `on_host` the arguments are copied into memory that tensors
    already view. Any other device needs new tensors: TensorFlow copies each there only once.
    """

    def __init__(self, function: Any, arrays: Sequence[np.ndarray], on_host: bool) -> None:
        concrete = function.get_concrete_function(
            *[tf.TensorSpec(a.shape, a.dtype) for a in arrays]
        )
        self._run: Callable[[list[tf.Tensor]], Any] = lambda tensors: concrete(*tensors)
        context = _eager_context() if _eager_context else None
        if on_host and hasattr(context, "call_function") and concrete.outputs:
            concrete.add_to_graph()
            call, name = context.call_function, concrete.name  # type: ignore[union-attr]
            captured, outputs = concrete.captured_inputs, len(concrete.outputs)
            self._run = lambda tensors: call(name, tensors + captured, outputs)
        self._buffers = [_aligned_like(array) for array in arrays] if on_host else []
        self._views = [tf.experimental.dlpack.from_dlpack(b.__dlpack__()) for b in self._buffers]
        self._on_host, self.busy = on_host, threading.Lock()
        programs.add(tf.compat.as_str(concrete.name), self)

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        with self.busy:
            if self._on_host:
                for buffer, array in zip(self._buffers, arrays, strict=True):
                    buffer[...] = array
            tensors = self._views if self._on_host else [tf.constant(array) for array in arrays]
            return [tensor.numpy() for tensor in self._run(tensors) or ()]


def _aligned_like(array: np.ndarray) -> np.ndarray:
    """An empty array that starts on a 64-byte boundary, as a tensor must."""
    raw = np.zeros(array.nbytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)


def require_compilable(function: Callable[..., Any], what: str, *example: Any) -> None:
    """Raise `InputError`, which names `what`, unless XLA can take the function. It is not run."""
    try:
        compiled = tf.function(function, jit_compile=True, autograph=False)
        with building:
            compiled.experimental_get_compiler_ir(*example)(stage="hlo")
    except InputError:
        raise
    except Exception as error:  # tracing runs the user's code, which may raise anything
        said = re.sub(r"\x1b\[\d+m", "", " ".join(str(error).split()))
        raise InputError(
            f"{what} cannot be compiled by XLA. It must use TensorFlow or Keras operations on "
            "tensors of fixed shapes, and no NumPy, py_function or Python `if` on a tensor. "
            f"{type(error).__name__}: {said[:500]}"
        ) from error
