"""The order of TD3's update: DDPG's, with its own target and a delayed actor."""

from tfddpg.algorithms.ddpg.learner import DDPGLearner
from tfddpg.algorithms.ddpg.networks import Features, Networks
from tfddpg.algorithms.td3 import losses
from tfddpg.algorithms.td3.config import TD3Config
from tfddpg.parts import Batch, tf
from tfddpg.parts import normal as standard_normal


class TD3Learner(DDPGLearner):
    """Algorithm 1 of Fujimoto et al. (2018)."""

    config: TD3Config

    def target_by(
        self, nets: Networks, batch: Batch, next_features: Features, count: tf.Tensor
    ) -> tf.Tensor:
        config = self.config
        return losses.td_target(
            nets,
            batch,
            next_features,
            standard_normal(config.seed, "target", count, batch.action.shape),
            sigma=config.target_policy_noise,
            clip=config.target_noise_clip,
        )

    def update_actor(self, batch: Batch, features: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        delay, update = self.config.policy_delay, super().update_actor
        return tf.cond(
            tf.equal((count + 1) % delay, 0),
            lambda: delay * update(batch, features, count),  # so that the logged mean is the loss
            lambda: tf.constant(0.0),
        )
