"""The memory and the cores that this process may use."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_device_size: ContextVar[float | None] = ContextVar("device_size", default=None)


def _cgroup_numbers(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for the process's own cgroup and each one above it."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)  # version 2 names no controller
            if not controllers or controller in controllers.split(","):
                for group in Path(path), *Path(path).parents:
                    folder = CGROUPS.joinpath(controllers, *group.parts[1:])
                    with suppress(OSError, ValueError):  # no such file, or "max"
                        words = " ".join((folder / name).read_text() for name in files).split()
                        yield list(map(int, words))


def memory_budget() -> int:
    """Bytes that data on the host may take: 90% of what the machine, container or job has."""
    files = "memory.max", "memory.limit_in_bytes"
    limits = [limit for name in files for (limit,) in _cgroup_numbers("memory", name)]
    return int(0.9 * min([psutil.virtual_memory().total, *limits]))


@contextmanager
def device_memory(size: float | None) -> Iterator[None]:
    """Say how many bytes the device in use has, if it has memory of its own."""
    token = _device_size.set(size)
    try:
        yield
    finally:
        _device_size.reset(token)


def device_budget() -> float:
    """Bytes for what lives on the device: networks, searches and a replay."""
    size = _device_size.get()
    return memory_budget() if size is None else 0.9 * size


def gigabytes(count: float) -> str:
    """A byte count for a message."""
    return f"{count / 1e9:,.1f} GB"


def own_cores() -> list[int]:
    """Those that this process may run on."""
    if not psutil.LINUX:
        return list(range(psutil.cpu_count() or 1))
    return list(psutil.Process().cpu_affinity())


def core_count() -> int:
    """How many of those it may keep busy, under any quota of its container or job."""
    quotas = [*_cgroup_numbers("cpu", "cpu.max")]
    quotas += _cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([len(own_cores()), *(-(-time // period) for time, period in quotas if time > 0)])
