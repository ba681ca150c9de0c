"""[B, P] numbers in the order of the seats, and in the order that begins with the player to move.

A `seat` is the [B, P] one-hot of that player.
"""

import numpy as np

from tfddpg.parts import tf


def _rolled(x: tf.Tensor, seat: tf.Tensor, way: int) -> tf.Tensor:
    players = x.shape[1]
    turns = np.array([np.roll(np.eye(players, dtype="f"), way * n, axis=1) for n in range(players)])
    return tf.reduce_sum(seat[:, :, None, None] * x[:, None, :, None] * turns, axis=[1, 2])


def by_seat(x: tf.Tensor, seat: tf.Tensor) -> tf.Tensor:
    """From the mover's order."""
    return _rolled(x, seat, 1)


def from_the_mover(x: tf.Tensor, seat: tf.Tensor) -> tf.Tensor:
    """The inverse of `by_seat`."""
    return _rolled(x, seat, -1)
