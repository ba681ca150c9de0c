"""Learning from a replay with a memory: stored states, and sequences (Kapturowski et al. 2019)."""

from tfddpg.agents.learner import Batch, Learner
from tfddpg.agents.off_policy import OffPolicyAgent
from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.settings.memory import MemoryConfig
from tfddpg.core.records import Trajectory, prefixed, under
from tfddpg.core.spaces import Arrays
from tfddpg.data.ring import Columns
from tfddpg.data.windows import IMPARTIAL
from tfddpg.nn.encoder import FOLLOWS
from tfddpg.nn.inputs import Column
from tfddpg.nn.weights import Tensors
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.runtime.backend import tf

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
        length, count = config.sequence_length, replay.now
        starts = replay.draw(config.batch_size // length, config.seed, update, IMPARTIAL)
        xp = ops_for(starts)
        numbers = xp.reshape(replay.window(starts, length), (-1,))
        rows = replay.gather(xp.where(numbers < count, numbers, count - 1))
        return rows | {"valid": rows["valid"] & (numbers < count)}

    def _batch_of(self, sample: Tensors) -> Batch:
        """An n-step window that is shorter than the one before it ends no step later than that."""
        batch = super()._batch_of(sample)
        if not self.config.encoder_memory:
            return batch
        shape = [self.config.sequence_length, -1]
        follows, length = ~tf.reshape(sample["first"], shape), tf.reshape(sample["length"], shape)
        in_step = tf.equal(length, tf.concat([length[:1], length[:-1]], axis=0))
        return batch._replace(
            observation=batch.observation | {FOLLOWS: follows},
            next_observation=batch.next_observation | {FOLLOWS: follows & in_step},
        )


def replay_agent(config: MemoryConfig, policy: BasePolicy, learner: Learner) -> OffPolicyAgent:
    """One that samples sequences if it is `recurrent`, and else single steps."""
    return (RecurrentAgent if config.recurrent else OffPolicyAgent)(config, policy, learner)


def recorded_memory(before: Arrays, after: Arrays) -> Arrays:
    """What the policy of such an agent adds to its record."""
    return prefixed(BEFORE, before) | prefixed(AFTER, after)
