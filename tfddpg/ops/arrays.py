"""The few array operations that acting needs, under the same names for NumPy and TensorFlow.

Preprocessing and the choice of an action are written once against these. They then run on the
host beside a Python environment, and in the graph beside a TensorFlow one.
"""

from functools import cache

import numpy as np

from tfddpg.ops.host_arrays import HOST, Array, HostOps

__all__ = ["HOST", "Array", "ops_for"]


def ops_for(x: Array) -> HostOps:
    """The operations that suit an array or a tensor."""
    return HOST if isinstance(x, np.ndarray) else _graph_ops()


@cache
def _graph_ops() -> HostOps:
    from tfddpg.ops.graph_arrays import GraphOps  # settings are checked without TensorFlow

    return GraphOps()
