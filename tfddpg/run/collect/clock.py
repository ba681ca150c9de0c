"""Time limits that the observation shows, which are then part of the task (Pardo et al. 2018).

A clock is an input that has one and the same value at every time limit, and has it at no other
step. It moves by one amount whenever it moves, and does so at every step unless all episodes are
equally long. A critic never learns from that last value, so what it says there is arbitrary. Nor is
an estimate needed, since the agent can see that the end has come.
"""

import numpy as np

from tfddpg.core.records import Trajectory
from tfddpg.core.spaces import Arrays
from tfddpg.nn.inputs import VECTOR
from tfddpg.ops.arrays import Array, ops_for

#: For each environment: the [B, N] inputs at its first time limit, whether each may still be a
#: clock, the amount by which it moves, and whether it has ever stood still.
AT_LIMIT, POSSIBLE, TICK, PAUSES = "at_limit", "possible", "tick", "pauses"
#: [B, 1] whether it has met a limit, and since then the steps of this episode, and those of every
#: one that met a limit. That is 0 until there is one, and -1 if they differ.
HAS_MET, AGE, LENGTH = "has_met", "age", "length"


def _numbers(inputs: Arrays) -> list[Array]:
    vectors = [inputs[name] for name in sorted(inputs) if name.rpartition("/")[2] == VECTOR]
    return [ops_for(x).reshape(x, (x.shape[0], -1)) for x in vectors]


def blank_clocks(inputs: Arrays) -> Arrays:
    """What is known before the first step. It is empty if there are only images."""
    if not (numbers := _numbers(inputs)):
        return {}
    zeros = np.zeros_like(np.concatenate(numbers, axis=1))
    by_input = {AT_LIMIT: zeros, POSSIBLE: zeros != 0, TICK: zeros, PAUSES: zeros != 0}
    return by_input | {HAS_MET: zeros[:, :1] != 0, AGE: zeros[:, :1], LENGTH: zeros[:, :1]}


def read_clocks(known: Arrays, step: Trajectory) -> tuple[Arrays, Trajectory]:
    """What is known after one step, and that step, terminated where a clock has run out."""
    xp = ops_for(step.truncated)

    def any_input(flags: Array) -> Array:
        return (xp.sum(xp.cast(flags, "float32"), 1) > 0)[:, None]

    before, after = (xp.concat(_numbers(x)) for x in (step.observation, step.next_observation))
    limit = (step.truncated & ~step.terminated & step.valid)[:, None]
    watched, first = known[POSSIBLE] & step.valid[:, None], limit & ~known[HAS_MET]
    moves = ~xp.equal(after, before)
    tick = xp.where(watched & xp.equal(known[TICK], 0), after - before, known[TICK])
    is_uneven = moves & (abs(after - before - tick) > 0.01 * abs(tick))
    fails = xp.where(limit, ~xp.equal(after, known[AT_LIMIT]), is_uneven)
    possible = known[POSSIBLE] & ~(watched & (fails | xp.equal(before, known[AT_LIMIT])))
    pauses = known[PAUSES] | (watched & ~moves)

    age, length = known[AGE] + xp.cast(any_input(watched), "float32"), known[LENGTH]
    is_as_long = xp.equal(age, length)
    measured = xp.where(is_as_long | xp.equal(length, 0), age, 0 * age - 1)
    ended = (limit & any_input(possible & (~pauses | is_as_long)))[:, 0]
    known = {
        AT_LIMIT: xp.where(first, after, known[AT_LIMIT]),
        POSSIBLE: possible | first,
        TICK: tick,
        PAUSES: pauses,
        HAS_MET: known[HAS_MET] | limit,
        AGE: xp.where(
            (step.truncated | step.terminated)[:, None] & any_input(watched), 0 * age, age
        ),
        LENGTH: xp.where(limit & any_input(watched), measured, length),
    }
    return known, step._replace(
        terminated=step.terminated | ended, truncated=step.truncated & ~ended
    )
