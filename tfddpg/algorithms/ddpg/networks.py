"""DDPG's four networks: the actor mu, the critic Q, and their targets mu' and Q'.

Each is an encoder, which turns an observation into features, and then a torso and a head. Without
images or a model of the user's, the features are just the observation.
"""

from typing import NamedTuple

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.nn.encoder import Encoder
from tfddpg.parts import Network, Preprocessor, QFunction, Tensors, WithTarget, tf


class Actor(Network):
    """mu(s), in [-1, 1]. If it shares the critic's encoder, the critic trains that."""

    def __init__(
        self,
        preprocessor: Preprocessor,
        actions: int,
        config: DDPGConfig,
        critics_encoder: Encoder | None = None,
    ) -> None:
        shares = config.shares_encoder
        super().__init__(
            "actor",
            preprocessor,
            config,
            actions,
            encoder=critics_encoder if shares else None,
            shares_encoder=shares,
            output_bound=config.output_init,
        )

    def before_tanh(self, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        """[B, A] outputs of the head."""
        return self.forward(features, training)["output"]

    def action(self, features: tf.Tensor) -> tf.Tensor:
        """[B, A] actions."""
        return tf.tanh(self.before_tanh(features))

    def __call__(self, observation: Tensors, training: bool = False) -> tf.Tensor:
        """[B, A] actions, straight from observations."""
        return tf.tanh(super().__call__(observation, training))


class Features(NamedTuple):
    """What the two encoders make of the same observations."""

    actor: tf.Tensor
    critic: tf.Tensor


class Networks(NamedTuple):
    """An actor and a critic: mu and Q, or mu' and Q'."""

    actor: Actor
    critic: QFunction

    @property
    def share_encoder(self) -> bool:
        """Whether one encoder serves both."""
        return self.actor.encoder is self.critic.encoder

    def encode(self, observation: Tensors) -> Features:
        """A shared encoder runs once."""
        features = self.critic.encoder(observation)
        own = features if self.share_encoder else self.actor.encoder(observation)
        return Features(own, features)


def make_actor(
    preprocessor: Preprocessor,
    actions: int,
    config: DDPGConfig,
    critic: WithTarget[QFunction] | None,
) -> WithTarget[Actor]:
    """mu and mu', which start equal."""
    encoders = (critic.online.encoder, critic.target.encoder) if critic else (None, None)
    online, target = (Actor(preprocessor, actions, config, encoder) for encoder in encoders)
    return WithTarget(online, target, config.learning_rate, config)
