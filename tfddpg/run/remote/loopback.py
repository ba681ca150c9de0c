"""Keeping a local Ray to itself. It needs only Ray, so the benchmarks' peer runs this file too."""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

#: For every Ray. It reads these when it is imported.
PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
#: A local Ray binds to loopback alone, and its workers do not give way to every other process.
_LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_worker_niceness": "0"}
#: The options of a local node. One that found a TPU would ask Google's metadata server about it.
LOCAL_NODE = {"include_dashboard": False, "num_gpus": 0, "resources": {"TPU": 0}}


@contextmanager
def on_loopback() -> Iterator[None]:
    """Keep Ray from swapping a loopback address for this machine's outward one."""
    os.environ |= PRIVATE | _LOCAL
    with patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False):  # if it was imported before
        yield


@contextmanager
def self_contained() -> Iterator[None]:
    """A head that is started inside contacts only loopback, and writes nothing in the user's home.

    Even with no dashboard and no usage reports, a head starts an API server whose only module is
    that of the reports. It asks the clouds' metadata addresses before it looks at the switch, and
    no option turns it off, so the server is not started. Ray would also write a token to
    `~/.ray/auth_token`, so it gets one that lasts as long as the cluster.
    """
    with on_loopback():
        from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

        tokens = AuthenticationTokenLoader.instance()
        with ExitStack() as stack:
            stack.callback(tokens.reset_cache)
            if "RAY_AUTH_TOKEN" not in os.environ:
                os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
                stack.callback(os.environ.pop, "RAY_AUTH_TOKEN")
            tokens.reset_cache()
            stack.enter_context(patch("ray._private.node.Node.start_api_server"))
            yield
