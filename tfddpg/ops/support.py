"""Numbers as distributions over bins."""

import math
from typing import Any

import numpy as np

from tfddpg.runtime.backend import tf

EPSILON = 1e-3
#: A number fits into a range that it exceeds by no more than this factor.
TOLERANCE = 1.05


def squash(x: tf.Tensor) -> tf.Tensor:
    """`sign(x) * (sqrt(|x| + 1) - 1) + 0.001 * x` (Pohlen et al. 2018), with a slope at 0 too."""
    return x / (tf.sqrt(tf.abs(x) + 1) + 1) + EPSILON * x


def unsquash(y: tf.Tensor) -> tf.Tensor:
    """The inverse of `squash`, in a form in which float32 loses nothing to cancellation."""
    middle = 1 + 2 * EPSILON
    root = 2 * y / (middle + tf.sqrt(middle**2 + 4 * EPSILON * tf.abs(y)))
    return root * (tf.abs(root) + 2)


class Support:
    """`bins` points, evenly spaced once squashed, from `-largest` to `largest`.

    They are those of Schrittwieser et al. (2020), appendix F.

    Args:
        grows: Whether `cover` may stretch the points.

    Attributes:
        variables: The state of one that grows.
    """

    def __init__(self, largest: float, bins: int, grows: bool = False) -> None:
        self._first_largest = largest
        self._end = math.sqrt(largest + 1) - 1 + EPSILON * largest
        self._points = np.linspace(-self._end, self._end, bins, dtype=np.float32)
        self._stretch: Any = tf.Variable(1.0, trainable=False) if grows else 1.0
        self.variables = {"value_range/stretch": self._stretch} if grows else {}

    @property
    def largest(self) -> tf.Tensor | float:
        """The largest number that it holds now."""
        if not self.variables:
            return self._first_largest
        stretched = unsquash(self._end * self._stretch)
        return tf.where(self._stretch > 1, stretched, self._first_largest)

    def cover(self, size: tf.Tensor) -> None:
        """If a number of this size does not fit, make room for one of twice the size."""
        needed = squash(2 * size) / self._end
        self._stretch.assign(tf.where(size > TOLERANCE * self.largest, needed, self._stretch))

    def encode(self, x: tf.Tensor) -> tf.Tensor:
        """[..., bins] weights on the two points around each number, whose mean is that number."""
        y = tf.clip_by_value(squash(x) / self._stretch, -self._end, self._end)[..., None]
        return tf.nn.relu(1 - tf.abs(y - self._points) / (self._points[1] - self._points[0]))

    def decode(self, logits: tf.Tensor) -> tf.Tensor:
        """[B] numbers from [B, bins] logits. One column alone is the number itself."""
        if logits.shape[-1] == 1:
            return logits[..., 0]
        return unsquash(tf.linalg.matvec(tf.nn.softmax(logits), self._points) * self._stretch)

    def loss(self, logits: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """[B] cross-entropy, or for one column alone the squared error of the squashed numbers."""
        target = tf.ensure_shape(target, logits.shape[:-1])
        if logits.shape[-1] == 1:
            return tf.square(squash(logits[..., 0]) - squash(target))
        return -tf.reduce_sum(self.encode(target) * tf.nn.log_softmax(logits), axis=-1)


class Histogram:
    """`bins` points from -5 to 5. A number is learnt as a Gaussian around it: HL-Gauss.

    That is Imani & White's (2018) loss, with the width of Farebrother et al. (2024). Its gradient
    is bounded, so a rare large error, such as a fall, does not upset what was learnt elsewhere.
    """

    def __init__(self, bins: int) -> None:
        self._points = np.linspace(-5, 5, bins, dtype=np.float32)
        self._deviation = 0.75 * (self._points[1] - self._points[0])

    def decode(self, logits: tf.Tensor) -> tf.Tensor:
        """The means of [..., bins] logits."""
        return tf.reduce_sum(tf.nn.softmax(logits) * self._points, axis=-1)

    def loss(self, logits: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """The [..., B] cross-entropy of [..., B, bins] logits, for a [B] target."""
        target = tf.ensure_shape(tf.stop_gradient(target), logits.shape[-2:-1])
        inside = tf.clip_by_value(target, self._points[0], self._points[-1])
        wanted = tf.nn.softmax(-0.5 * tf.square((inside[:, None] - self._points) / self._deviation))
        return -tf.reduce_sum(wanted * tf.nn.log_softmax(logits), axis=-1)


def bound_state(state: tf.Tensor) -> tf.Tensor:
    """Each row scaled to run from 0 to 1. A flat one becomes zeros."""
    state -= tf.reduce_min(state, axis=-1, keepdims=True)
    return state / tf.maximum(tf.reduce_max(state, axis=-1, keepdims=True), 1e-5)
