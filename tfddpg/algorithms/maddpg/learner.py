"""The order of MADDPG's update, as in algorithm 1 of Lowe et al. (2017)."""

from tfddpg.algorithms.maddpg import losses
from tfddpg.algorithms.maddpg.config import MADDPGConfig
from tfddpg.algorithms.maddpg.networks import Actors, Critics, Networks
from tfddpg.algorithms.maddpg.policy import MADDPGPolicy
from tfddpg.core.records import prefixed
from tfddpg.nn.optimiser import TeamAdam
from tfddpg.parts import ACTING, Batch, Learner, Loss, Tensors, Update, soft_update, tf


class MADDPGLearner(Learner):
    """Trains the critics, then the actors, then moves all targets.

    `only` is a [P] mask of the agents to train.
    """

    networks: Networks

    def __init__(self, config: MADDPGConfig, policy: MADDPGPolicy) -> None:
        self.config, self._spec, preprocessor = config, policy.spec, policy.team_preprocessor
        self.networks, self.targets = (
            Networks(actors, Critics(preprocessor, config, actors))
            for actors in (policy.actors, Actors(preprocessor, config))
        )
        (actors, critics), most = self.networks, config.max_grad_norm
        critic_rate = config.critic_learning_rate or config.learning_rate
        self.optimisers = {
            "actor_adam": TeamAdam(
                actors.encoders.scopes, config.learning_rate, max_grad_norm=most
            ),
            "critic_adam": TeamAdam(critics.encoders.scopes, critic_rate, max_grad_norm=most),
        }
        self.weights = self.networks.blocks | prefixed("target", self.targets.blocks)
        self.convolves = self.networks.critic.encoders.convolves

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update of every agent."""
        delay = self.config.policy_delay

        def actors_and_targets() -> tf.Tensor:
            loss = self.update_actors(batch, count).metrics["loss/actor"]
            self.update_targets()
            return delay * loss  # so that the logged mean is the loss

        critic = self.update_critics(batch, count)
        if delay == 1:
            actor_loss = actors_and_targets()
        else:
            due = tf.equal((count + 1) % delay, 0)
            actor_loss = tf.cond(due, actors_and_targets, lambda: tf.constant(0.0))
        return Update({**critic.metrics, "loss/actor": actor_loss}, critic.outputs["td_error"])

    def update_critics(self, batch: Batch, count: tf.Tensor, only: tf.Tensor | None = None) -> Loss:
        """One step of the critics."""
        with tf.name_scope("td_target"):
            y = losses.td_targets(self.targets, batch, count, self._spec, self.config)
        with tf.name_scope("train_critics"):
            return self.optimisers["critic_adam"].minimise(
                lambda: losses.critic_loss(self.networks.critic, batch, y, self._spec, self.config),
                only=only,
            )

    def update_actors(self, batch: Batch, count: tf.Tensor, only: tf.Tensor | None = None) -> Loss:
        """One step of each actor, up its agent's first critic."""
        seen = self.networks.critic.encoders(batch.observation)
        with tf.name_scope("train_actors"):
            return self.optimisers["actor_adam"].minimise(
                lambda: losses.actor_loss(
                    self.networks, batch, seen, count, self._spec, self.config
                ),
                only=only,
            )

    def update_targets(self) -> None:
        """One soft update of all targets."""
        with tf.name_scope("update_targets"):
            soft_update(self.targets.blocks, self.networks.blocks, self.config.tau)

    def _q_values(self, observation: Tensors, actions: Tensors) -> tf.Tensor:
        critics = self.networks.critic
        values = critics(critics.encoders(observation), losses.masked(actions, observation, ACTING))
        return tf.transpose(tf.concat([q[0] for q in values.values()], axis=0))

    def q_values(self, observation: Tensors, action: tf.Tensor) -> tf.Tensor:
        """[B, players] values of all agents' actions, side by side."""
        return self._q_values(observation, self.networks.critic.by_group(action))

    def values(self, observation: Tensors) -> tf.Tensor:
        """[B, players] values of the actors' own actions."""
        actors = self.networks.actor
        return self._q_values(observation, actors.choose(actors(observation), observation))
