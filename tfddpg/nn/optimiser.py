"""Adam, with PyTorch's formula so that published settings carry over."""

from collections.abc import Sequence

from tfddpg.core.records import prefixed
from tfddpg.nn.weights import Blocks, counter
from tfddpg.ops.backend import tf

BETA1, BETA2 = 0.9, 0.999


class Adam:
    """Adam (Kingma & Ba 2015) over named variables.

    The learning rate is no part of its state, so a resumed run uses the configured one.
    """

    def __init__(
        self,
        weights: Blocks,
        learning_rate: float,
        *,
        max_grad_norm: float | None = None,
        epsilon: float = 1e-8,
    ) -> None:
        self._rate, self._max_norm, self._epsilon = learning_rate, max_grad_norm, epsilon
        self._steps = counter()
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

    def apply(self, gradients: Sequence[tf.Tensor], factor: tf.Tensor | float = 1.0) -> None:
        """One step at `factor` times the rate, after clipping all gradients by their joint norm."""
        if self._max_norm is not None:
            scale = tf.minimum(1.0, self._max_norm / (tf.linalg.global_norm(gradients) + 1e-6))
            gradients = [scale * gradient for gradient in gradients]
        steps = tf.cast(self._steps.assign_add(1), tf.float64)
        rate = factor * tf.cast(self._rate / (1 - BETA1**steps), tf.float32)
        unbias = tf.cast(tf.math.rsqrt(1 - BETA2**steps), tf.float32)
        for weight, gradient, mean, square in zip(
            self.weights, gradients, self._means, self._squares, strict=True
        ):
            new_mean = BETA1 * mean + (1 - BETA1) * gradient
            new_square = BETA2 * square + (1 - BETA2) * gradient * gradient
            mean.assign(new_mean)
            square.assign(new_square)
            weight.assign_sub(rate * new_mean / (tf.sqrt(new_square) * unbias + self._epsilon))

    def tape(self) -> tf.GradientTape:
        """A tape that watches these weights and no others, so no unused gradient is built."""
        tape = tf.GradientTape(watch_accessed_variables=False)
        with tape:
            tape.watch(self.weights)
        return tape
