"""DDPG's update (Lillicrap et al. 2016, algorithm 1), and how its agent is put together."""

from collections.abc import Sequence

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.networks import Actor, ActorModel
from tfddpg.algorithms.ddpg.policy import NoisyPolicy
from tfddpg.algorithms.shared.critic import Critic
from tfddpg.algorithms.shared.learner import Batch, Update
from tfddpg.algorithms.shared.off_policy import OffPolicyAgent
from tfddpg.core.records import prefixed
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Tensors
from tfddpg.ops.actions import BoxActions
from tfddpg.ops.backend import tf
from tfddpg.ops.fusion import fused


class DDPGLearner:
    """Trains the critic, then the actor, then moves both targets."""

    tags: Sequence[str] = ("loss/critic", "loss/actor", "q/mean", "q/target")

    def __init__(self, actor: Actor, critic: Critic) -> None:
        self.actor, self.critic, self.action_size = actor, critic, critic.action_size
        self._shared = actor.online.encoder is critic.online.encoder
        self.adams: Sequence[Adam] = actor.optimiser, critic.optimiser
        self.weights, self.optimiser_state = critic.saved_beside(
            actor.online.encoder, actor.optimiser
        )
        self.weights |= prefixed("target", actor.target.blocks)

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update. Each encoder runs once: the actor's loss reuses the critic's features."""
        actor, critic = self.actor, self.critic
        with tf.name_scope("td_target"):
            later = critic.target.encoder(batch.next_inputs)
            own = later if self._shared else actor.target.encoder(batch.next_inputs)
            target = fused(lambda: self._td_target(batch, later, own, count))
        with tf.name_scope("train_critic"):
            critic_loss, q, features = critic.step(batch.inputs, batch.action, target, batch.weight)
        actor_loss = fused(lambda: self.improve(batch, features, count), self._shared)
        return Update([critic_loss, actor_loss, *map(tf.reduce_mean, (q, target))], q - target)

    def _td_target(
        self, batch: Batch, later: tf.Tensor, own: tf.Tensor, count: tf.Tensor
    ) -> tf.Tensor:
        """[B] targets, from the target critic's features and the target actor's `own`."""
        action = self.target_action(self.actor.target.from_features(own), count)
        next_value = tf.reduce_min(self.critic.target.from_features(later, action), axis=0)
        return batch.reward + batch.discount * next_value

    def target_action(self, action: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """The action that a target bootstraps from, given the target actor's."""
        return action

    def improve(self, batch: Batch, features: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """Train the actor and move the targets. Returns the actor's loss."""
        with tf.name_scope("train_actor"):
            loss = self.actor.step(batch.inputs, self.critic.online, features, batch.weight)
        with tf.name_scope("move_targets"):
            self.critic.move_target()
            self.actor.move_target()
        return loss

    def value(self, inputs: Tensors) -> tf.Tensor:
        """[B] value of the actor's action."""
        return self.critic.online(inputs, self.actor.online(inputs))


def make_policy(spec: EnvSpec, config: DDPGConfig) -> NoisyPolicy:
    """The actor alone."""
    layout = Preprocessor(spec.solo.observation, config)
    return NoisyPolicy(spec, config, ActorModel(layout, BoxActions(spec.solo.action).size, config))


def assemble(spec: EnvSpec, config: DDPGConfig, critics: int) -> tuple[NoisyPolicy, Actor, Critic]:
    """An actor, its policy, and that many Q functions."""
    layout, actions = Preprocessor(spec.solo.observation, config), BoxActions(spec.solo.action).size
    critic = Critic(layout, actions, config, critics)
    actor = Actor(layout, actions, config, critic)
    policy = NoisyPolicy(spec, config, actor.online)
    actor.neutral = policy.actions.neutral
    return policy, actor, critic


def make_agent(spec: EnvSpec, config: DDPGConfig) -> OffPolicyAgent:
    """The actor, the critic and a replay."""
    policy, actor, critic = assemble(spec, config, 1)
    return OffPolicyAgent(config, policy, DDPGLearner(actor, critic))
