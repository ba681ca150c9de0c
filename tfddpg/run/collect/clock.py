"""Time limits that the observation shows, which are then part of the task (Pardo et al. 2018).

A clock is an input that has one and the same value at every time limit, and has it at no other
step. A critic never learns from that value, so what it says there is arbitrary. Nor is an
estimate needed, since the agent can see that the end has come.
"""

import numpy as np

from tfddpg.core.records import Trajectory
from tfddpg.core.spaces import Arrays
from tfddpg.nn.inputs import VECTOR
from tfddpg.ops.arrays import Array, ops_for

#: An environment's own [B, N] inputs at its first time limit, whether each may still be a clock,
#: and [B] whether it has met a limit.
AT_LIMIT, POSSIBLE, HAS_MET = "at_limit", "possible", "has_met"


def _numbers(inputs: Arrays) -> list[Array]:
    vectors = [inputs[name] for name in sorted(inputs) if name.rpartition("/")[2] == VECTOR]
    return [ops_for(x).reshape(x, (x.shape[0], -1)) for x in vectors]


def blank_clocks(inputs: Arrays) -> Arrays:
    """What is known before the first step. It is empty if there are only images."""
    if not (numbers := _numbers(inputs)):
        return {}
    values = np.zeros_like(np.concatenate(numbers, axis=1))
    return {AT_LIMIT: values, POSSIBLE: values != 0, HAS_MET: np.zeros(len(values), bool)}


def read_clocks(known: Arrays, step: Trajectory) -> tuple[Arrays, Trajectory]:
    """What is known after one step, and that step, terminated where a clock has run out."""
    xp = ops_for(step.truncated)
    before, after = (xp.concat(_numbers(x)) for x in (step.observation, step.next_observation))
    limit = step.truncated & ~step.terminated & step.valid
    first = (limit & ~known[HAS_MET])[:, None]
    possible = known[POSSIBLE] & ~(xp.equal(before, known[AT_LIMIT]) & step.valid[:, None])
    possible &= xp.equal(after, known[AT_LIMIT]) | ~limit[:, None]
    ended = limit & (xp.sum(xp.cast(possible, "float32"), 1) > 0)
    known = {
        AT_LIMIT: xp.where(first, after, known[AT_LIMIT]),
        POSSIBLE: possible | first,
        HAS_MET: known[HAS_MET] | limit,
    }
    return known, step._replace(
        terminated=step.terminated | ended, truncated=step.truncated & ~ended
    )
