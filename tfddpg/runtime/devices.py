"""Where variables live and graphs run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from tfddpg.core.device_names import kind_and_number
from tfddpg.core.errors import InputError, notice
from tfddpg.core.machine import core_count, device_memory, own_cores
from tfddpg.runtime.backend import tf
from tfddpg.runtime.process import prepare_process

#: The device that was asked for, where TensorFlow might have picked another.
chosen: ContextVar[str | None] = ContextVar("chosen", default=None)
#: The setting `deterministic_ops`, for what is built now.
_deterministic = ContextVar("deterministic", default=True)


def find_device(setting: str, present: list[str]) -> str | None:
    """TensorFlow's name for a `device` setting. None leaves the choice to TensorFlow."""
    try:
        kind, number = kind_and_number(setting)
    except (ValueError, TypeError):
        kind, number = "", 0
    if kind == "AUTO":
        return None
    name = f"/device:{'GPU' if kind == 'CUDA' else kind}:{number or 0}"
    if name in present:
        return name
    seen = ", ".join(device.removeprefix("/device:").lower() for device in present)
    if kind == "CUDA" and "gpu" not in seen:
        notice(f"device={setting}, but TensorFlow sees no GPU, so this runs on the CPU.")
        return None
    lacks_gpu = kind == "GPU" and "gpu" not in seen
    hint = ' A GPU needs its driver, and pip install ".[gpu]".' if lacks_gpu else ""
    raise InputError(
        f"device={setting}, but TensorFlow sees only {seen}. Name one, or use auto.{hint}"
    )


def _present() -> list[str]:
    prepare_process()
    return [device.name for device in tf.config.list_logical_devices()]


def named_device(setting: str) -> str:
    """The setting as TensorFlow's name or `auto`, for a later `on_device`. It must be present."""
    return find_device(setting, _present()) or chosen.get() or "auto"


def _in_use() -> str:
    gpus = tf.config.list_logical_devices("GPU")
    return chosen.get() or (gpus[0].name if gpus else "/device:CPU:0")


def _is_cpu(name: str) -> bool:
    return kind_and_number(name)[0] == "CPU"


def on_accelerator() -> bool:
    """Whether what is built now will live on a device with memory of its own, such as a GPU."""
    return not _is_cpu(_in_use())


def needs_deterministic_ops() -> bool:
    """Whether what is built now must ask for the same bits each time. A CPU gives them unasked."""
    return _deterministic.get() and on_accelerator()


def surely_on_host(device: str | None) -> bool:
    """Whether a call on this device, or with None on any, reads its arguments where they lie."""
    return all(map(_is_cpu, [device] if device else _present()))


def stays_outside_loops(convolves: bool) -> bool:
    """Whether updates are plain graphs: on a CPU, convolutions are slow in XLA, most in a loop."""
    return convolves and not on_accelerator()


@cache
def cpu_has_bfloat16() -> bool:
    """Whether the processor multiplies in bfloat16. Where it is emulated, it is slower."""
    with suppress(OSError):
        return bool({"avx512_bf16", "amx_bf16"} & set(Path("/proc/cpuinfo").read_text().split()))
    return False


def report_precision(mixed: bool) -> None:
    """Tell the user if `mixed_precision` has no effect on the device in use."""
    if mixed and not on_accelerator() and not cpu_has_bfloat16():
        notice("mixed_precision has no effect here: this runs on a CPU without bfloat16.")


def accelerator_name() -> str | None:
    """`device_name`, unless that is the CPU."""
    return device_name() if on_accelerator() else None


def device_name() -> str:
    """The device in use, for people."""
    kind, number = kind_and_number(_in_use())
    if kind != "GPU":
        return "CPU" if kind == "CPU" else f"{kind} {number}"
    cards = tf.config.get_visible_devices("GPU")
    details = tf.config.experimental.get_device_details(cards[min(number or 0, len(cards) - 1)])
    return f"GPU {number} ({details.get('device_name', 'of unknown make')})"


@cache
def _memory_of(name: str) -> int | None:
    """The bytes that TensorFlow may take of a device. None for the host's own."""
    if _is_cpu(name):
        return None
    from tensorflow.python.client import device_lib  # no public function gives the limit

    return next((d.memory_limit for d in device_lib.list_local_devices() if d.name == name), None)


@contextmanager
def on_device(setting: str, deterministic_ops: bool = True) -> Iterator[None]:
    """Place what is built inside on that device, where it stays when it is called later."""
    present = _present()
    name = find_device(setting, present)
    with ExitStack() as stack:
        stack.callback(_deterministic.reset, _deterministic.set(deterministic_ops))
        if name is not None and len(present) > 1:
            stack.callback(chosen.reset, chosen.set(name))
            stack.enter_context(tf.device(name))
        stack.enter_context(device_memory(_memory_of(_in_use())))
        yield


def use_threads(threads: int | None) -> None:
    """Set the number of threads, which TensorFlow holds for the whole process."""
    is_rationed = core_count() < len(own_cores())  # TensorFlow sees no quota
    try:
        if threads or is_rationed:
            tf.config.threading.set_intra_op_parallelism_threads(threads or core_count())
            tf.config.threading.set_inter_op_parallelism_threads(threads or core_count())
    except RuntimeError:
        if threads:
            notice(f"threads={threads} has no effect here: this program has started TensorFlow.")
