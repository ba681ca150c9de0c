"""Starting a local Ray, or joining a cluster."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfddpg.core.errors import InputError, brief
from tfddpg.envs.references import require_installed

#: Ray reads these when it is imported.
PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
#: A local Ray binds to loopback alone, and its workers do not give way to every other process.
LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_worker_niceness": "0"}
#: For what has reserved one CPU of a node.
ONE_THREAD = dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"), "1")


@contextmanager
def connected(address: str | None, cpus: int = 1) -> Iterator[Any]:
    """The `ray` module, connected. A connection that the program has made already is used as it is.

    Args:
        address: That of a cluster's head. None starts a Ray of this many `cpus`, on loopback.
    """
    require_installed("Ray", "ray")
    # Without LOCAL, Ray swaps a loopback address for this machine's outward one, and waits there.
    local = not address or address.startswith(("127.", "localhost:"))
    os.environ |= PRIVATE | (LOCAL if local else {})
    import ray

    if ray.is_initialized():
        yield ray
        return
    options: dict[str, Any] = {"address": address}
    if address is None:
        options = {"address": "local", "num_cpus": cpus, "num_gpus": 0, "include_dashboard": False}
        options |= {"_node_ip_address": "127.0.0.1", "object_store_memory": 256 << 20}
    paths = [str(Path(__file__).parents[3]), *filter(None, [os.environ.get("PYTHONPATH")])]
    try:
        ray.init(
            **options,
            logging_level=logging.ERROR,
            runtime_env={"env_vars": {"PYTHONPATH": os.pathsep.join(paths)}},
        )
    except (ConnectionError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Ray cluster at {brief(address)}: {error} Give the HOST:PORT that `ray "
            "start --head` printed, or leave --ray-address out."
        ) from None
    try:
        yield ray
    finally:
        ray.shutdown()
