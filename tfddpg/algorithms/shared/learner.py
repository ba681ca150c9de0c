"""What an off-policy algorithm must provide, and what it is given."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from tfddpg.nn.optimiser import Adam
from tfddpg.nn.weights import Tensors
from tfddpg.ops.backend import tf


class Batch(NamedTuple):
    """A sample, ready for a loss: the target is `reward + discount * value(next_inputs)`."""

    inputs: Tensors
    action: tf.Tensor  # [B, A], in [-1, 1] or one-hot; a team's side by side
    reward: tf.Tensor  # [B], or for a team [B, players]
    discount: tf.Tensor  # [B]
    next_inputs: Tensors
    weight: tf.Tensor  # [B]; 0 for padding


class Update(NamedTuple):
    """What an update reports."""

    metrics: list[tf.Tensor]
    error: tf.Tensor  # [K, B]: each Q function's distance from the target


class Learner(Protocol):
    """What differs between off-policy algorithms."""

    #: TensorBoard tags of the metrics of `update`. One is "q/mean".
    tags: Sequence[str]
    #: Networks and targets, apart from those that the policy holds.
    weights: dict[str, Any]
    optimiser_state: dict[str, Any]
    #: Every optimiser, for a schedule to act on.
    adams: Sequence[Adam]
    #: The length of `Batch.action`.
    action_size: int

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update, in the graph. `count` is the number of earlier ones."""

    def value(self, inputs: Tensors) -> tf.Tensor:
        """[B] value of the policy's own action."""
