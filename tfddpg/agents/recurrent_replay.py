"""Learning from a replay with a memory: stored states, and sequences (Kapturowski et al. 2019)."""

import numpy as np

from tfddpg.agents.off_policy import OffPolicyAgent
from tfddpg.core.records import Trajectory, prefixed, under
from tfddpg.core.seeding import generator
from tfddpg.core.spaces import Arrays
from tfddpg.data.device_replay import uniform_numbers
from tfddpg.data.ring import Columns
from tfddpg.nn.inputs import Column
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.keys import key

#: Where a policy records its memory from before a step, and from after it.
BEFORE, AFTER = "before", "after"


class RecurrentAgent(OffPolicyAgent):
    """Each observation of a batch also holds the memory with which the policy met it.

    A batch is [L * N] rows, time first: `sequence_length` steps in turn, from N places of the
    replay. Steps that have not been taken yet have a weight of 0.
    """

    def _input_columns(self) -> Columns:
        memory = {
            n: Column(x.shape[1:], "float32") for n, x in self.policy.initial_memory(1).items()
        }
        return super()._input_columns() | memory

    def _rows_of(self, trajectory: Trajectory) -> Arrays:
        return super()._rows_of(
            trajectory._replace(
                observation=trajectory.observation | under(BEFORE, trajectory.record),
                next_observation=trajectory.next_observation | under(AFTER, trajectory.record),
            )
        )

    def _sample(self, update: Array) -> Arrays:
        config, replay = self.config, self.replay
        length, seed = config.sequence_length, config.seed
        count, size = replay.added, config.batch_size // length
        if replay.in_graph:
            count = count.read_value()
            starts = uniform_numbers(count, config.rows_needed, size, key(seed, "replay", update))
        else:
            starts = generator(seed, "replay", update).integers(count - replay.size, count, size)
        xp = ops_for(starts)
        numbers = xp.reshape(starts + config.num_envs * np.arange(length)[:, None], (-1,))
        rows = replay.gather(xp.where(numbers < count, numbers, count - 1))
        return rows | {"valid": rows["valid"] & (numbers < count)}


def recorded_memory(before: Arrays, after: Arrays) -> Arrays:
    """What the policy of such an agent adds to its record."""
    return prefixed(BEFORE, before) | prefixed(AFTER, after)
