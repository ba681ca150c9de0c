"""An XLA-compiled function from NumPy arrays to NumPy arrays, with little cost per call."""

import re
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, RunError
from tfddpg.runtime.backend import tf
from tfddpg.runtime.determinism import deterministic_ops
from tfddpg.runtime.devices import accelerator_name, chosen, needs_deterministic_ops, surely_on_host
from tfddpg.runtime.fusion import tracing
from tfddpg.runtime.process import prepare_process
from tfddpg.runtime.programs import building, programs
from tfddpg.runtime.stack_traces import one_stack_trace

try:
    from tensorflow.python.eager.context import context as _eager_context
    from tensorflow.python.eager.execute import quick_execute
except ImportError:  # private modules: without them, calls take the public route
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
        self._accelerator = accelerator_name()
        self._determinism = _determinism()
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
        if self._device is None and self._accelerator is None:
            return self._call(arrays)
        with tf.device(self._device) if self._device else nullcontext(), self._determinism:
            return self._call(arrays)

    def _call(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        signature = tuple([(array.shape, array.dtype) for array in arrays])
        call = self._calls.get(signature)
        if call is not None:
            return call(arrays)
        with building:
            if signature not in self._calls:  # or another thread has just traced it
                on_host = surely_on_host(self._device)
                self._calls[signature] = _Call(self.function, arrays, on_host)
        try:
            return self._calls[signature](arrays)  # XLA compiles it now
        except tf.errors.OpError as error:
            _refuse_nondeterministic(error, "A layer or an environment of yours")
            if self._compiler_is_at_fault(error, arrays):
                raise RunError(
                    f"XLA's compiler failed on a valid program for {self._accelerator}. That is no "
                    "fault of your environment or settings. Go on with --device cpu. It said: "
                    f"{_in_one_line(error.message)}"
                ) from error
            raise

    def _compiler_is_at_fault(self, error: Exception, arrays: Sequence[np.ndarray]) -> bool:
        """Whether XLA takes every operation, so that only the device's own compiler is left."""
        if not self._accelerator or isinstance(error, tf.errors.ResourceExhaustedError):
            return False
        try:
            _lower(self.function, *map(tf.constant, arrays))
        except (ValueError, tf.errors.OpError):
            return False
        return True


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
        if on_host and _eager_context and concrete.outputs:
            concrete.add_to_graph()
            context, name = _eager_context(), tf.compat.as_str(concrete.name)
            options = tuple(chain(*context.function_call_options.as_attrs().items()))
            captured, count = concrete.captured_inputs, len(concrete.outputs)
            self._run = lambda own: quick_execute(name, count, own + captured, options, context)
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


def _determinism() -> AbstractContextManager[None]:
    return deterministic_ops if needs_deterministic_ops() else nullcontext()


def _lower(function: Any, *arguments: Any) -> None:
    """Translate a `tf.function` into XLA's operations, with no optimisation and no run."""
    device = tf.identity(0.0).device  # TensorFlow would find it with a forbidden random draw
    with building, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "device_name is being deprecated")
        function.experimental_get_compiler_ir(*arguments)(stage="hlo", device_name=device)


def _in_one_line(text: str) -> str:
    return re.sub(r"\x1b\[\d+m", "", " ".join(text.split()))[:500]


def _refuse_nondeterministic(error: Exception, what: str) -> None:
    """TensorFlow has no type for this failure, and a wording for each operation."""
    wordings = r".*(Determinism is not|[Dd]eterministic (GPU|XLA|impl)).*"
    if found := re.search(wordings, str(error)):
        raise InputError(
            f"{what} uses an operation that does not give the same bits each time on this device, "
            "which an exact resume needs. Replace it, or give that up with --set "
            f"deterministic_ops=false. TensorFlow said: {found[0].strip()}"
        ) from error


def require_compilable(function: Callable[..., Any], what: str, *example: Any) -> None:
    """Raise `InputError`, which names `what`, unless XLA can take the function. It is not run."""
    try:
        with _determinism():
            _lower(tf.function(function, jit_compile=True, autograph=False), *example)
    except InputError:
        raise
    except Exception as error:  # tracing runs the user's code, which may raise anything
        _refuse_nondeterministic(error, what)
        raise InputError(
            f"{what} cannot be compiled by XLA. It must use TensorFlow or Keras operations on "
            "tensors of fixed shapes, and no NumPy, py_function or Python `if` on a tensor. "
            f"{type(error).__name__}: {_in_one_line(str(error))}"
        ) from error
