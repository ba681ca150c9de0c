"""The order of TQC's update is SAC's."""

from tfddpg.algorithms.sac.learner import SACLearner
from tfddpg.algorithms.sac.losses import Normal
from tfddpg.algorithms.tqc import losses
from tfddpg.algorithms.tqc.config import TQCConfig
from tfddpg.algorithms.tqc.networks import QuantileCritics
from tfddpg.parts import Batch, Loss, WithTarget, tf


class TQCLearner(SACLearner):
    """Algorithm 1 of Kuznetsov et al. (2020)."""

    config: TQCConfig
    critic: WithTarget[QuantileCritics]

    def td_target(self, batch: Batch, alpha: tf.Tensor, normal: Normal) -> tf.Tensor:
        actor, dropped = self.networks.actor, self.config.top_quantiles_to_drop_per_net
        return losses.td_target(actor, self.critic.target, batch, alpha, normal, dropped=dropped)

    def critic_loss(self, batch: Batch, y: tf.Tensor) -> Loss:
        decay = self.config.critic_weight_decay
        return losses.critic_loss(self.critic.online, batch, y, weight_decay=decay)
