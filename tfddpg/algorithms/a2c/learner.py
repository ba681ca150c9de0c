"""A2C's learning is PPO's, with its own loss and optimiser."""

from tfddpg.algorithms.a2c.config import A2CConfig
from tfddpg.algorithms.a2c.losses import a2c_loss
from tfddpg.algorithms.ppo.learner import PPOLearner
from tfddpg.nn.optimiser import Optimiser
from tfddpg.nn.weights import Blocks
from tfddpg.parts import Minibatch, RMSprop, Update, as_rows, factor_at, tf


class A2CLearner(PPOLearner):
    """By default, one step on the whole rollout."""

    config: A2CConfig
    shuffles_whole = False

    def make_optimiser(self, weights: Blocks) -> Optimiser:
        config = self.config
        if not config.use_rms_prop:
            return super().make_optimiser(weights)
        return RMSprop(
            weights,
            config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            epsilon=config.rms_prop_eps,
            tf_like=config.rms_prop_tf_like,
        )

    def update(self, minibatch: Minibatch) -> Update:
        """One update."""
        config, (steps, old) = self.config, minibatch.data
        entropy = factor_at(config.ent_schedule, minibatch.step, config.last_step)
        loss = self.adam.minimise(
            lambda: a2c_loss(
                self.evaluate(steps, minibatch.step),
                as_rows(old),
                tf.cast(as_rows(minibatch.valid), tf.float32),
                vf_coef=config.vf_coef,
                ent_coef=entropy * config.ent_coef,
                normalize_advantage=config.normalize_advantage,
            )
        )
        return Update(loss.metrics)
