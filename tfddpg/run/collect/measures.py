"""The user's own measures: keys of `info`, and whether a shield has stepped in."""

from collections.abc import Iterable

import numpy as np

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import RunError
from tfddpg.core.records import CORRECTION_KEY, HELD
from tfddpg.core.spaces import Arrays
from tfddpg.ops.arrays import ops_for

#: A measure that is the share of the agents whose action was overruled at a step.
SHIELDED = "shielded"


def totalled(config: AlgorithmConfig) -> tuple[str, ...]:
    """The measures that a run totals by episode."""
    return *config.measured, *[SHIELDED] * config.reads_corrections


def amounts(extras: Arrays, keys: Iterable[str]) -> Arrays:
    """What a step adds to each key's total, with all of a hold. NaN where the key is absent."""
    found = {key: extras[key] for key in keys}
    for key, last in found.items():
        if (held := extras.get(HELD + key)) is not None:
            xp = ops_for(last)
            found[key] = xp.where(~xp.equal(last, last) & ~xp.equal(held, 0), held, last + held)
    if (sizes := extras.get(CORRECTION_KEY)) is not None:
        xp = ops_for(sizes)
        found[SHIELDED] = xp.sum(xp.cast(sizes > 0, "float64"), -1) / sizes.shape[-1]
    return found


def require_costs(found: Arrays, keys: Iterable[str], real: np.ndarray | bool = True) -> None:
    """Raise `RunError` unless each `real` step has a cost that is finite and not negative."""
    for key in keys:
        if (wrong := real & ~((found[key] >= 0) & (found[key] < np.inf))).any():
            value = found[key][wrong][0]
            raise RunError(
                f"cost_limit needs info[{key!r}] to be a finite number from 0 at every step, but "
                f"it is {'missing, or no number' if np.isnan(value) else value}. Give 0 where a "
                "step costs nothing, or name another key as cost_limit.KEY=..."
            )
