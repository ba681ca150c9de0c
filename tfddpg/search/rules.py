"""The rules by which a search chooses the child to visit."""

import math

import numpy as np

from tfddpg.runtime.backend import tf
from tfddpg.search.settings import SearchSettings
from tfddpg.search.tree import Node

NEVER, TINY = -float("inf"), 1e-8


def _least(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_min(x, axis=-1, keepdims=True)


def _most(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(x, axis=-1, keepdims=True)


def _sum(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(x, axis=-1, keepdims=True)


class PUCT:
    """Schrittwieser et al. 2020, equation 2. A child without a visit has a scaled Q of 0."""

    def __init__(self, settings: SearchSettings) -> None:
        self._settings, self.needs_extent = settings, settings.q_scaling == "tree"

    def below(self, node: Node, extent: tf.Tensor) -> tf.Tensor:
        settings, q, count, visited = self._settings, node.q, node.count, node.visits > 0
        low, high = settings.q_bounds
        if settings.q_scaling == "tree":
            low, high = extent[:, :1], extent[:, 1:]
        elif settings.q_scaling == "siblings":
            known = tf.where(visited, q, node.value)
            low, high = tf.minimum(_least(known), node.value), tf.maximum(_most(known), node.value)
        scaled = tf.where(visited, (q - low) / tf.maximum(high - low, TINY), 0.0)
        weight = settings.pb_c_init + tf.math.log1p((count + 1) / settings.pb_c_base)
        bonus = node.prior * tf.sqrt(count) * weight / (1 + node.visits)
        return tf.where(node.prior > 0, scaled + bonus, NEVER)

    def at_root(self, node: Node, extent: tf.Tensor, simulation: tf.Tensor) -> tf.Tensor:
        return self.below(node, extent)


def halving_schedule(actions: int, simulations: int) -> list[int]:
    """For each simulation, the visits that its root action has had (Karnin et al. 2013).

    The budget is shared equally among the phases. Each keeps the better half, and at least two.
    """
    if actions < 2:
        return list(range(simulations))
    phases, schedule, visits = math.ceil(math.log2(actions)), list[int](), 0
    while len(schedule) < simulations:
        for _ in range(max(1, simulations // (phases * actions))):
            schedule += [visits] * actions
            visits += 1
        actions = max(2, actions // 2)
    return schedule[:simulations]


class Gumbel:
    """Danihelka et al. 2022: sequential halving at the root, and equation 14 below it.

    Args:
        logits: [B, A] of the root, with `NEVER` for illegal actions.
        noise: [B, A] Gumbel numbers, or zeros.
    """

    needs_extent = False

    def __init__(self, settings: SearchSettings, logits: tf.Tensor, noise: tf.Tensor) -> None:
        self._settings, self._logits, self._noise = settings, logits, noise
        most = min(settings.considered_actions, logits.shape[1])
        table = [halving_schedule(n, settings.num_simulations) for n in range(most + 1)]
        legal = tf.reduce_sum(tf.cast(logits > NEVER, tf.int32), axis=1)
        self._schedule = tf.gather(np.array(table, np.float32).T, tf.minimum(legal, most), axis=1)

    def _bonus(self, node: Node) -> tf.Tensor:
        """What Q adds to the logits. Children without a visit take the mixed value (appendix D)."""
        settings, q, visited = self._settings, node.q, node.visits > 0
        weight = tf.where(visited, tf.maximum(node.prior, 1e-30), 0.0)
        seen = _sum(weight * q) / tf.maximum(_sum(weight), 1e-30)
        q = tf.where(visited, q, seen + (node.predicted - seen) / node.count)
        if settings.q_scaling != "bounds":
            q = (q - _least(q)) / tf.maximum(_most(q) - _least(q), TINY)
        return settings.value_scale * (settings.visit_offset + _most(node.visits)) * q

    def below(self, node: Node, extent: tf.Tensor) -> tf.Tensor:
        bonus = tf.where(node.prior > 0, self._bonus(node), NEVER)
        improved = node.prior * tf.exp(bonus - _most(bonus))
        return tf.where(node.prior > 0, improved / _sum(improved) - node.visits / node.count, NEVER)

    def _among(self, root: Node, visits: tf.Tensor) -> tf.Tensor:
        scores = self._noise + self._logits + self._bonus(root)
        return tf.where(tf.equal(root.visits, visits), scores, NEVER)

    def at_root(self, node: Node, extent: tf.Tensor, simulation: tf.Tensor) -> tf.Tensor:
        return self._among(node, tf.gather(self._schedule, simulation)[:, None])

    def conclude(self, root: Node) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, A] scores whose best is the move, and the [B, A] improved policy."""
        return self._among(root, _most(root.visits)), tf.nn.softmax(
            self._logits + self._bonus(root)
        )
