"""Q functions, one or several stacked, with their targets and their optimiser."""

from typing import Any

from tfddpg.algorithms.shared.off_policy_config import OffPolicyConfig
from tfddpg.core.records import prefixed
from tfddpg.nn.encoder import Encoder, make_encoder
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Scope, Tensors, follow
from tfddpg.ops.backend import tf
from tfddpg.ops.losses import half_sum_of_squares, td_error, weighted_mean

#: Output layers start this small, so that first values and actions are near 0 (Lillicrap et al.).
OUTPUT_BOUND = 3e-3


class CriticModel:
    """`K` Q functions on one encoder.

    A continuous action joins the features at the first dense layer. For `discrete` ones, which
    come one-hot, each Q function has an output per action.
    """

    def __init__(
        self,
        layout: Preprocessor,
        actions: int,
        config: OffPolicyConfig,
        count: int,
        discrete: bool,
    ) -> None:
        scope = Scope(config.seed, "critic")
        self.encoder = make_encoder(scope, layout, config, shared=config.share_encoder)
        self._discrete, widths = discrete, config.critic_widths
        inputs, outputs = (0, actions) if discrete else (actions, 1)
        self.head = MLP(
            scope, self.encoder.size + inputs, widths, outputs, config, OUTPUT_BOUND, count
        )
        self.blocks = self.encoder.blocks | scope.blocks

    def from_features(
        self, features: tf.Tensor, action: tf.Tensor, *, first_only: bool = False
    ) -> tf.Tensor:
        """[K, B] values, or [1, B] by the first Q function."""
        with tf.name_scope("critic"):
            if self._discrete:
                return tf.reduce_sum(self.head(features, first_only) * action, axis=-1)
            return self.head(tf.concat([features, action], axis=-1), first_only)[..., 0]

    def __call__(self, inputs: Tensors, action: tf.Tensor) -> tf.Tensor:
        """[B] values by the first Q function."""
        return self.from_features(self.encoder(inputs), action, first_only=True)[0]


class Critic:
    """The Q functions that are trained, and the targets that follow them."""

    def __init__(
        self,
        layout: Preprocessor,
        actions: int,
        config: OffPolicyConfig,
        count: int = 1,
        *,
        discrete: bool = False,
    ) -> None:
        self._tau, self._decay = config.tau, config.critic_weight_decay
        self.action_size = actions
        self.online = CriticModel(layout, actions, config, count, discrete)
        self.target = CriticModel(layout, actions, config, count, discrete)
        rate = config.critic_learning_rate or config.learning_rate
        self.optimiser = Adam(self.online.blocks, rate, max_grad_norm=config.max_grad_norm)

    def saved_beside(
        self, in_policy: Encoder, actor: Adam
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """A learner's `weights` and `optimiser_state`, given its actor's encoder and optimiser."""
        weights = {n: block for n, block in self.online.blocks.items() if n not in in_policy.blocks}
        state = prefixed("actor_adam", actor.variables)
        state |= prefixed("critic_adam", self.optimiser.variables)
        return weights | prefixed("target", self.target.blocks), state

    def step(
        self,
        inputs: Tensors,
        action: tf.Tensor,
        target: tf.Tensor,
        weight: tf.Tensor,
        scale: float = 1.0,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Move each Q function towards the [B] `target`, by `scale` x their summed squared errors.

        Returns the loss, the [K, B] values and the features, all from before the step.
        """
        with self.optimiser.tape() as tape:
            features = self.online.encoder(inputs)
            q = self.online.from_features(features, action)
            loss = scale * tf.reduce_sum(weighted_mean(tf.square(td_error(target, q)), weight))
            if self._decay:
                loss += self._decay * half_sum_of_squares(self.optimiser.weights)
        self.optimiser.minimise(tape, loss)
        return loss, q, features

    def move_target(self, due: tf.Tensor | None = None) -> None:
        """One soft update, unless `due` is false."""
        tau = self._tau if due is None else tf.where(due, self._tau, 0.0)
        follow(self.target.blocks, self.online.blocks, tau)
