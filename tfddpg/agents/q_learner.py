"""What DQN and QMIX share: a target that follows by environment steps, between the rounds."""

from typing import Any

from tfddpg.agents.learner import Learner, Update
from tfddpg.core.records import prefixed
from tfddpg.nn.optimiser import Loss
from tfddpg.nn.weights import Blocks, soft_update
from tfddpg.ops.schedules import factor_at
from tfddpg.runtime.backend import tf


class QLearner(Learner):
    """It is given a `QLearningConfig`, and the weights of the networks and of their targets."""

    def __init__(self, config: Any, online: Blocks, target: Blocks) -> None:
        self.config, self._online, self._target = config, online, target
        self.weights = online | prefixed("target", target)
        self._epsilon = tf.Variable(1.0, trainable=False)  # only for the log; each round sets it

    def begin_round(self, step: tf.Tensor) -> None:
        """Move the target once for each `target_update_interval` that has ended in this round."""
        config = self.config
        interval = max(config.target_update_interval // config.num_envs, 1)
        tick = step // config.num_envs
        moves = tick // interval - (tick - config.train_freq) // interval
        tau = 1 - (1 - config.tau) ** tf.cast(moves, tf.float32)

        def move() -> tf.Tensor:
            soft_update(self._target, self._online, tau)
            return moves

        tf.cond(moves > 0, move, lambda: moves)
        self._epsilon.assign(factor_at(config.epsilon_schedule, step, 0))

    def reported(self, loss: Loss) -> Update:
        """A loss's metrics and `td_error`, and the chance of a random action."""
        metrics = {**loss.metrics, "rollout/exploration_rate": self._epsilon.read_value()}
        return Update(metrics, loss.outputs["td_error"])
