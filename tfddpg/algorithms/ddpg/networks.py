"""DDPG's actor and critic, each with its target copy and its optimiser."""

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Scope, Tensors, follow
from tfddpg.ops.backend import tf
from tfddpg.ops.losses import half_sum_of_squares, saturation, td_error, weighted_mean

#: Output layers start this small, so that tanh is not saturated (Lillicrap et al. 2016).
OUTPUT_BOUND = 3e-3


class ActorModel:
    """Features to an action in [-1, 1]. A shared encoder is the critic's to train."""

    def __init__(
        self, layout: Preprocessor, actions: int, config: DDPGConfig, shared: Encoder | None = None
    ) -> None:
        scope = Scope(config.seed, "actor")
        if config.share_encoder:
            self.encoder = shared or Encoder(Scope(config.seed, "encoder"), layout, config)
        else:
            self.encoder = Encoder(scope / "encoder", layout, config)
        self.head = MLP(scope, self.encoder.size, config.net_arch, actions, config, OUTPUT_BOUND)
        self.blocks = scope.blocks

    def from_features(self, features: tf.Tensor) -> tf.Tensor:
        """[B, A] actions."""
        with tf.name_scope("actor"):
            return tf.tanh(self.head(features))

    def __call__(self, inputs: Tensors) -> tf.Tensor:
        return self.from_features(self.encoder(inputs))


class CriticModel:
    """Features and an action, which joins at the first dense layer, to a Q value."""

    def __init__(self, layout: Preprocessor, actions: int, config: DDPGConfig) -> None:
        scope = Scope(config.seed, "critic")
        home = Scope(config.seed, "encoder") if config.share_encoder else scope / "encoder"
        self.encoder = Encoder(home, layout, config)
        inputs = self.encoder.size + actions
        self.head = MLP(scope / "0", inputs, config.net_arch, 1, config, OUTPUT_BOUND)
        self.blocks = self.encoder.blocks | scope.blocks

    def from_features(self, features: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """[B] values."""
        with tf.name_scope("critic"):
            return self.head(tf.concat([features, action], axis=-1))[:, 0]

    def __call__(self, inputs: Tensors, action: tf.Tensor) -> tf.Tensor:
        return self.from_features(self.encoder(inputs), action)


class Critic:
    """The critic that is trained, and the target that follows it."""

    def __init__(self, layout: Preprocessor, actions: int, config: DDPGConfig) -> None:
        self.config = config
        self.online = CriticModel(layout, actions, config)
        self.target = CriticModel(layout, actions, config)
        rate = config.critic_learning_rate or config.learning_rate
        self.optimiser = Adam(self.online.blocks, rate, max_grad_norm=config.max_grad_norm)

    def step(
        self, inputs: Tensors, action: tf.Tensor, target: tf.Tensor, weight: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Move Q towards `target`. Returns the loss, the [B] values and the features, as before."""
        with self.optimiser.tape() as tape:
            features = self.online.encoder(inputs)
            q = self.online.from_features(features, action)
            loss = weighted_mean(tf.square(td_error(target, q)), weight)
            if self.config.critic_weight_decay:
                penalty = half_sum_of_squares(self.optimiser.weights)
                loss += self.config.critic_weight_decay * penalty
        self.optimiser.minimise(tape, loss)
        return loss, q, features

    def move_target(self) -> None:
        """One soft update."""
        follow(self.target.blocks, self.online.blocks, self.config.tau)


class Actor:
    """The actor that is trained, and the target that follows it."""

    def __init__(
        self, layout: Preprocessor, actions: int, config: DDPGConfig, critic: Critic | None
    ) -> None:
        self.config = config
        self.online = ActorModel(layout, actions, config, critic.online.encoder if critic else None)
        self.target = ActorModel(layout, actions, config, critic.target.encoder if critic else None)
        self.optimiser = Adam(
            self.online.blocks, config.learning_rate, max_grad_norm=config.max_grad_norm
        )

    def step(
        self, inputs: Tensors, critic: CriticModel, features: tf.Tensor, weight: tf.Tensor
    ) -> tf.Tensor:
        """Climb the critic's value. `features` are the critic's for `inputs`. Returns the loss."""
        with self.optimiser.tape() as tape:
            own = features if self.online.encoder is critic.encoder else self.online.encoder(inputs)
            with tf.name_scope("actor"):
                unsquashed = self.online.head(own)
            q = critic.from_features(features, tf.tanh(unsquashed))
            if self.config.saturation_penalty:
                q -= self.config.saturation_penalty * saturation(unsquashed)
            loss = -weighted_mean(q, weight)
        self.optimiser.minimise(tape, loss)
        return loss

    def move_target(self) -> None:
        """One soft update."""
        follow(self.target.blocks, self.online.blocks, self.config.tau)
