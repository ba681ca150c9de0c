"""TD3: DDPG with several critics, smoothed target actions and a delayed actor."""

from tfddpg.algorithms.ddpg.agent import DDPGLearner, assemble, make_policy
from tfddpg.algorithms.ddpg.networks import Actor
from tfddpg.algorithms.shared.critic import Critic
from tfddpg.algorithms.shared.learner import Batch
from tfddpg.algorithms.shared.off_policy import OffPolicyAgent
from tfddpg.algorithms.td3.config import TD3Config
from tfddpg.core.spec import EnvSpec
from tfddpg.ops import keys
from tfddpg.ops.backend import tf

__all__ = ["make_agent", "make_policy"]


class TD3Learner(DDPGLearner):
    """Algorithm 1 of Fujimoto et al. (2018)."""

    def __init__(self, actor: Actor, critic: Critic, config: TD3Config) -> None:
        super().__init__(actor, critic)
        self._config = config

    def target_action(self, action: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        config, most = self._config, self._config.target_noise_clip
        noise = config.target_policy_noise * keys.normal(config.seed, "target", count, action.shape)
        return tf.clip_by_value(action + tf.clip_by_value(noise, -most, most), -1.0, 1.0)

    def improve(self, batch: Batch, features: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        delay, improve = self._config.policy_delay, super().improve
        return tf.cond(
            tf.equal((count + 1) % delay, 0),
            lambda: delay * improve(batch, features, count),  # so that the logged mean is the loss
            lambda: tf.constant(0.0),
        )


def make_agent(spec: EnvSpec, config: TD3Config) -> OffPolicyAgent:
    """The actor, the critics and a replay."""
    policy, actor, critic = assemble(spec, config, config.n_critics)
    return OffPolicyAgent(config, policy, TD3Learner(actor, critic, config))
