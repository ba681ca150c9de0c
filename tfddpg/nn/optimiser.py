"""Adam, with PyTorch's formula so that published settings carry over."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tfddpg.core.records import prefixed
from tfddpg.nn.weights import Blocks, Scope
from tfddpg.ops.backend import tf
from tfddpg.ops.fusion import fused

BETA1, BETA2 = 0.9, 0.999


class Adam:
    """Adam (Kingma & Ba 2015) over named variables.

    The learning rate is no part of its state, so a resumed run uses the configured one. With
    `members`, it acts as that many optimisers, one for each network of a stack.

    Attributes:
        factors: Variables that each multiply the rate of every step. Add them before tracing.
    """

    def __init__(
        self,
        weights: Blocks,
        learning_rate: float,
        *,
        max_grad_norm: float | None = None,
        epsilon: float = 1e-8,
        weight_decay: float = 0.0,
        members: int | None = None,
    ) -> None:
        self._rate, self._max_norm, self._epsilon = learning_rate, max_grad_norm, epsilon
        self._decay, self._members = weight_decay, members
        self.factors: list[tf.Variable] = []
        self._steps = tf.Variable(tf.zeros([members] if members else [], tf.int64), trainable=False)
        weights = {name: block for name, block in weights.items() if block.variable.trainable}
        means, squares = ({k: b.zeros_like() for k, b in weights.items()} for _ in range(2))
        self.weights, self._means, self._squares = (
            [block.variable for block in blocks.values()] for blocks in (weights, means, squares)
        )
        self.variables = {
            "steps": self._steps,
            **prefixed("mean", means),
            **prefixed("square", squares),
        }

    def minimise(self, tape: tf.GradientTape, loss: tf.Tensor) -> None:
        """One step down the gradient of a loss that `tape` recorded."""
        gradients = self.gradients(tape, loss)
        with tf.name_scope("adam"):
            self.apply(gradients)

    def gradients(self, tape: tf.GradientTape, loss: tf.Tensor) -> list[tf.Tensor]:
        """The gradient for each of the weights."""
        with tf.name_scope("gradients"):
            return list(tape.gradient(loss, self.weights, unconnected_gradients="zero"))

    def apply(
        self,
        gradients: Sequence[tf.Tensor],
        factor: tf.Tensor | float = 1.0,
        only: tf.Tensor | None = None,
    ) -> None:
        """One step at `factor` times the rate, after clipping each network's gradient by its norm.

        Members that the mask `only` leaves out stay as they are, and so do their moments.
        """
        fused(lambda: self._step(gradients, factor, only))

    def _step(
        self, gradients: Sequence[tf.Tensor], factor: tf.Tensor | float, only: tf.Tensor | None
    ) -> None:
        scale = None
        if self._max_norm is not None:
            rows = [tf.reshape(gradient, [*self._steps.shape, -1]) for gradient in gradients]
            norm = tf.sqrt(tf.add_n([tf.reduce_sum(tf.square(row), axis=-1) for row in rows]))
            scale = tf.minimum(1.0, self._max_norm / (norm + 1e-6))
        steps = tf.cast(self._steps + 1, tf.float64)
        moves = (
            tf.ones_like(self._steps, tf.bool) if only is None else tf.reshape(only, steps.shape)
        )
        self._steps.assign_add(tf.cast(moves, tf.int64))
        factor = math.prod(self.factors, start=factor)
        rate = factor * tf.cast(self._rate / (1 - BETA1**steps), tf.float32)
        # No weight changes before every gradient is done. XLA would copy those still being read.
        rate += 0.0 * sum(tf.reshape(gradient, [-1])[0] for gradient in gradients)
        unbias = tf.cast(tf.math.rsqrt(1 - BETA2**steps), tf.float32)
        for weight, gradient, mean, square in zip(
            self.weights, gradients, self._means, self._squares, strict=True
        ):
            shape = [-1, *[1] * (weight.shape.rank - 1)] if self._members else []
            if scale is not None:
                gradient = tf.reshape(scale, shape) * gradient
            if self._decay:
                gradient += self._decay * weight
            new_mean = BETA1 * mean + (1 - BETA1) * gradient
            new_square = BETA2 * square + (1 - BETA2) * gradient * gradient
            root = tf.sqrt(new_square) * tf.reshape(unbias, shape) + self._epsilon
            new = [new_mean, new_square, weight - tf.reshape(rate, shape) * new_mean / root]
            for variable, value in zip((mean, square, weight), new, strict=True):
                kept = (
                    value if only is None else tf.where(tf.reshape(moves, shape), value, variable)
                )
                variable.assign(kept)

    def tape(self) -> tf.GradientTape:
        """A tape that watches these weights and no others, so no unused gradient is built."""
        return _watching(self.weights)


class Adams:
    """An `Adam` for each scope of a team, with the options of that class."""

    def __init__(self, scopes: Mapping[str, Scope], learning_rate: float, **options: Any) -> None:
        self.adams = {
            name: Adam(scope.blocks, learning_rate, members=scope.members, **options)
            for name, scope in scopes.items()
        }
        self.weights = {name: adam.weights for name, adam in self.adams.items()}
        self.variables: dict[str, Any] = {}
        for name, adam in self.adams.items():
            self.variables |= prefixed(name, adam.variables)

    def tape(self) -> tf.GradientTape:
        """A tape that watches the weights of all."""
        return _watching(self.weights)

    def minimise(
        self, tape: tf.GradientTape, loss: tf.Tensor, only: tf.Tensor | None = None
    ) -> None:
        """One step of each down the gradient of a loss that `tape` recorded."""
        with tf.name_scope("gradients"):
            gradients = tape.gradient(loss, self.weights, unconnected_gradients="zero")
        self.apply(gradients, only=only)

    def apply(
        self,
        gradients: Mapping[str, Sequence[tf.Tensor]],
        factor: tf.Tensor | float = 1.0,
        only: tf.Tensor | None = None,
    ) -> None:
        """`Adam.apply`, for gradients by scope."""
        with tf.name_scope("adam"):
            for name, adam in self.adams.items():
                adam.apply(gradients[name], factor, only)


def _watching(weights: Any) -> tf.GradientTape:
    tape = tf.GradientTape(watch_accessed_variables=False)
    with tape:
        tape.watch(weights)
    return tape
