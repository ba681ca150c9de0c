"""The deterministic actor, with its target copy and its optimiser."""

import numpy as np

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.shared.critic import OUTPUT_BOUND, Critic, CriticModel
from tfddpg.nn.encoder import Encoder, make_encoder
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Scope, Tensors, follow
from tfddpg.ops.backend import tf
from tfddpg.ops.losses import saturation, weighted_mean


class ActorModel:
    """Features to an action in [-1, 1]. A shared encoder is the critic's to train."""

    def __init__(
        self, layout: Preprocessor, actions: int, config: DDPGConfig, shared: Encoder | None = None
    ) -> None:
        scope = Scope(config.seed, "actor")
        self.encoder = (shared if config.share_encoder else None) or make_encoder(
            scope, layout, config, shared=config.share_encoder
        )
        self.head = MLP(scope, self.encoder.size, config.net_arch, actions, config, OUTPUT_BOUND)
        self.blocks = scope.blocks

    def from_features(self, features: tf.Tensor) -> tf.Tensor:
        """[B, A] actions."""
        with tf.name_scope("actor"):
            return tf.tanh(self.head(features))

    def __call__(self, inputs: Tensors) -> tf.Tensor:
        return self.from_features(self.encoder(inputs))


class Actor:
    """The actor that is trained, and the target that follows it.

    Attributes:
        neutral: Where in [-1, 1] the task's action 0 lies, or the bound that is nearest to it.
    """

    def __init__(
        self, layout: Preprocessor, actions: int, config: DDPGConfig, critic: Critic | None
    ) -> None:
        self.config, self.neutral = config, np.zeros(actions, np.float32)
        self.online = ActorModel(layout, actions, config, critic.online.encoder if critic else None)
        self.target = ActorModel(layout, actions, config, critic.target.encoder if critic else None)
        self.optimiser = Adam(
            self.online.blocks, config.learning_rate, max_grad_norm=config.max_grad_norm
        )

    def step(
        self, inputs: Tensors, critic: CriticModel, features: tf.Tensor, weight: tf.Tensor
    ) -> tf.Tensor:
        """Climb the first Q function, given the critic's `features`. Returns the loss."""
        with self.optimiser.tape() as tape:
            own = features if self.online.encoder is critic.encoder else self.online.encoder(inputs)
            with tf.name_scope("actor"):
                unsquashed = self.online.head(own)
            action = tf.tanh(unsquashed)
            q = critic.from_features(features, action, first_only=True)[0]
            if self.config.action_penalty:
                effort = (action - self.neutral) / (1 + np.abs(self.neutral))
                q -= self.config.action_penalty * tf.reduce_sum(tf.square(effort), axis=-1)
            if self.config.saturation_penalty:
                q -= self.config.saturation_penalty * saturation(unsquashed)
            loss = -weighted_mean(q, weight)
        self.optimiser.minimise(tape, loss)
        return loss

    def move_target(self) -> None:
        """One soft update."""
        follow(self.target.blocks, self.online.blocks, self.config.tau)
