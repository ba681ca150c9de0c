"""The order of TD3+BC's update is TD3's."""

from tfddpg.algorithms.td3.learner import TD3Learner
from tfddpg.algorithms.td3bc import losses
from tfddpg.algorithms.td3bc.config import TD3BCConfig
from tfddpg.parts import Batch, Loss, tf


class TD3BCLearner(TD3Learner):
    """The actor is also held near the logged actions, where the critic can be trusted."""

    config: TD3BCConfig

    def actor_loss(self, batch: Batch, features: tf.Tensor) -> Loss:
        td3 = super().actor_loss(batch, features)
        return losses.actor_loss(td3, batch, alpha=self.config.alpha)
