"""How much memory this process may use."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import psutil

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_device_size: ContextVar[float | None] = ContextVar("device_size", default=None)


def memory_budget() -> int:
    """Bytes that data on the host may take: 90% of what the machine or container has."""
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMITS:
        try:
            limits.append(int(Path(path).read_text()))
        except (OSError, ValueError):  # no such file, or "max"
            continue
    return int(0.9 * min(limits))


@contextmanager
def device_memory(size: float | None) -> Iterator[None]:
    """Say how many bytes the device in use has, if it has memory of its own."""
    token = _device_size.set(size)
    try:
        yield
    finally:
        _device_size.reset(token)


def device_budget() -> float:
    """Bytes for what lives on the device: networks, searches, and a replay without images."""
    size = _device_size.get()
    return memory_budget() if size is None else 0.9 * size


def gigabytes(count: float) -> str:
    """A byte count for a message."""
    return f"{count / 1e9:,.1f} GB"
