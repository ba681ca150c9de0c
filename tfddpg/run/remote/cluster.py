"""Starting a local Ray, or joining a cluster."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tfddpg.core.errors import InputError, brief
from tfddpg.envs.references import require_installed
from tfddpg.run.remote.loopback import LOCAL_NODE, PRIVATE, on_loopback, self_contained

#: For what has reserved one CPU of a node.
ONE_THREAD = dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"), "1")


@contextmanager
def connected(address: str | None, cpus: int = 1) -> Iterator[Any]:
    """The `ray` module, connected. A connection that the program has made already is used as it is.

    Args:
        address: That of a cluster's head. None starts a Ray of this many `cpus`, on loopback.
    """
    require_installed("Ray", "ray")
    os.environ |= PRIVATE
    import ray

    if ray.is_initialized():
        yield ray
        return
    paths = [str(Path(__file__).parents[3]), *filter(None, [os.environ.get("PYTHONPATH")])]
    options: dict[str, Any] = {
        "address": address or "local",
        "logging_level": logging.ERROR,
        "runtime_env": {"env_vars": {"PYTHONPATH": os.pathsep.join(paths)}},
    }
    with ExitStack() as stack:
        if not address or address == "local":
            stack.enter_context(self_contained())
            options |= LOCAL_NODE | {"num_cpus": cpus, "object_store_memory": 256 << 20}
            options["_node_ip_address"] = "127.0.0.1"
        elif address.startswith(("127.", "localhost:")):
            stack.enter_context(on_loopback())
        try:
            ray.init(**options)
        except (ConnectionError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Ray cluster at {brief(address)}: {error} Give the HOST:PORT that "
                "`ray start --head` printed, or leave --ray-address out."
            ) from None
        stack.callback(ray.shutdown)
        yield ray
