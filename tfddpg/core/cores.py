"""The processor's cores."""

import psutil


def own_cores() -> list[int]:
    """Those that this process may use."""
    if not psutil.LINUX:
        return list(range(psutil.cpu_count() or 1))
    return list(psutil.Process().cpu_affinity())
