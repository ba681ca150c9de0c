"""Where variables live and graphs run."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tfddpg.core.errors import InputError, notice
from tfddpg.ops.backend import tf

#: The device that was asked for, where TensorFlow might have picked another.
chosen: ContextVar[str | None] = ContextVar("chosen", default=None)


def find_device(setting: str, present: list[str]) -> str | None:
    """TensorFlow's name for a `device` setting. None leaves the choice to TensorFlow."""
    if setting == "auto":
        return None
    kind, _, number = setting.partition(":")
    name = f"/device:{'CPU' if kind == 'cpu' else 'GPU'}:{int(number or 0)}"
    if name in present:
        return name
    seen = ", ".join(device.removeprefix("/device:").lower() for device in present)
    if kind == "cuda" and not any("GPU" in device for device in present):
        notice(f"device={setting}, but TensorFlow sees no GPU, so this runs on the CPU.")
        return None
    hint = ' A GPU needs its driver, and pip install ".[gpu]".' * ("gpu" not in seen)
    raise InputError(
        f"device={setting}, but TensorFlow sees only {seen}. Name one, or use auto.{hint}"
    )


def _in_use() -> str:
    gpus = tf.config.list_logical_devices("GPU")
    return chosen.get() or (gpus[0].name if gpus else "/device:CPU:0")


def on_gpu() -> bool:
    """Whether what is built now will live on a GPU."""
    return "GPU" in _in_use()


def stays_outside_loops(convolves: bool) -> bool:
    """On a CPU, convolution gradients inside an XLA loop are many times slower."""
    return convolves and not on_gpu()


def device_name() -> str:
    """The device in use, for people."""
    kind, number = _in_use().split(":")[-2:]
    if kind == "CPU":
        return "CPU"
    cards = tf.config.get_visible_devices("GPU")
    details = tf.config.experimental.get_device_details(cards[min(int(number), len(cards) - 1)])
    return f"GPU {number} ({details.get('device_name', 'of unknown make')})"


@contextmanager
def on_device(setting: str) -> Iterator[None]:
    """Place what is built inside on that device, where it stays when it is called later."""
    present = [device.name for device in tf.config.list_logical_devices()]
    name = find_device(setting, present)
    if name is None or len(present) == 1:
        yield
        return
    token = chosen.set(name)
    try:
        with tf.device(name):
            yield
    finally:
        chosen.reset(token)


@contextmanager
def tuned(threads: int | None, deterministic: bool) -> Iterator[None]:
    """Apply the two settings that TensorFlow holds for the whole process."""
    if threads:
        try:
            tf.config.threading.set_intra_op_parallelism_threads(threads)
        except RuntimeError:
            notice(f"threads={threads} has no effect here: this program has started TensorFlow.")
    if not deterministic:
        yield
        return
    from tensorflow.python.framework import config  # only the private module can switch it off

    before = config.is_op_determinism_enabled()
    tf.config.experimental.enable_op_determinism()
    try:
        yield
    finally:
        if not before:
            config.disable_op_determinism()
