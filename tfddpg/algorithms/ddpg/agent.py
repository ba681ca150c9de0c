"""DDPG's update (Lillicrap et al. 2016, algorithm 1), and how its agent is put together."""

from collections.abc import Sequence

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.networks import Actor, ActorModel, Critic
from tfddpg.algorithms.ddpg.policy import NoisyPolicy
from tfddpg.algorithms.shared.off_policy import Batch, OffPolicyAgent
from tfddpg.core.records import prefixed
from tfddpg.core.spaces import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.weights import Tensors
from tfddpg.ops.actions import BoxActions
from tfddpg.ops.backend import tf


class DDPGLearner:
    """Trains the critic, then the actor, then moves both targets."""

    tags: Sequence[str] = ("loss/critic", "loss/actor", "q/mean", "q/target")

    def __init__(self, actor: Actor, critic: Critic) -> None:
        self.actor, self.critic = actor, critic
        self._shared = actor.online.encoder is critic.online.encoder
        in_policy = actor.online.encoder.blocks
        self.weights = {n: v for n, v in critic.online.blocks.items() if n not in in_policy}
        self.weights |= prefixed("target", actor.target.blocks | critic.target.blocks)
        self.optimiser_state = prefixed("actor_adam", actor.optimiser.variables)
        self.optimiser_state |= prefixed("critic_adam", critic.optimiser.variables)

    def update(self, batch: Batch, count: tf.Tensor) -> list[tf.Tensor]:
        """One update. A shared encoder runs once on each side of the transition."""
        actor, critic = self.actor, self.critic
        with tf.name_scope("td_target"):
            later = critic.target.encoder(batch.next_inputs)
            own = later if self._shared else actor.target.encoder(batch.next_inputs)
            next_value = critic.target.from_features(later, actor.target.from_features(own))
            target = batch.reward + batch.discount * next_value
        with tf.name_scope("train_critic"):
            critic_loss, q, features = critic.step(batch.inputs, batch.action, target, batch.weight)
        with tf.name_scope("train_actor"):
            if not self._shared:
                features = critic.online.encoder(batch.inputs)
            actor_loss = actor.step(batch.inputs, critic.online, features, batch.weight)
        with tf.name_scope("move_targets"):
            critic.move_target()
            actor.move_target()
        return [critic_loss, actor_loss, tf.reduce_mean(q), tf.reduce_mean(target)]

    def value(self, inputs: Tensors) -> tf.Tensor:
        """[B] value of the actor's action."""
        return self.critic.online(inputs, self.actor.online(inputs))


def make_policy(spec: EnvSpec, config: DDPGConfig) -> NoisyPolicy:
    """The actor alone."""
    layout = Preprocessor(spec.solo.observation, config)
    return NoisyPolicy(spec, config, ActorModel(layout, BoxActions(spec.solo.action).size, config))


def make_agent(spec: EnvSpec, config: DDPGConfig) -> OffPolicyAgent:
    """The actor, the critic and a replay."""
    layout, actions = Preprocessor(spec.solo.observation, config), BoxActions(spec.solo.action).size
    critic = Critic(layout, actions, config)
    actor = Actor(layout, actions, config, critic)
    policy = NoisyPolicy(spec, config, actor.online)
    return OffPolicyAgent(config, policy, DDPGLearner(actor, critic))
