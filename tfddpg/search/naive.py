"""Trying every sequence of actions, one batch for each depth."""

from typing import Any

from tfddpg.runtime.backend import tf
from tfddpg.search.tree import Recurrent

_IMPOSSIBLE = -1e9  # a logit below this marks an action that the model knows to be illegal


def action_values(recurrent: Recurrent, state: Any, actions: int, depth: int) -> tf.Tensor:
    """[B, A] discounted rewards plus the last value, when each player follows its best sequence."""
    count = tf.nest.flatten(state)[0].shape[0]
    repeated = tf.nest.map_structure(lambda x: tf.repeat(x, actions, axis=0), state)
    state, reward, discount, logits, value = recurrent(
        repeated, tf.tile(tf.range(actions), [count])
    )
    if depth > 1:
        later = action_values(recurrent, state, actions, depth - 1)
        value = tf.reduce_max(tf.where(logits > _IMPOSSIBLE, later, -float("inf")), axis=1)
    return tf.reshape(reward + discount * value, [count, actions])
