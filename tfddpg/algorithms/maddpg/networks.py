"""All actors and all critics of a team. Those of a group are stacked, and run as one product.

An action is a vector: the values of its Boxes in [-1, 1], then a one-hot for each choice.
"""

import numpy as np

from tfddpg.algorithms.maddpg.config import MADDPGConfig
from tfddpg.algorithms.shared.critic import OUTPUT_BOUND
from tfddpg.algorithms.team.networks import Parts, Senses, side_by_side
from tfddpg.algorithms.team.policy import GroupActions
from tfddpg.nn.layers import MLP
from tfddpg.nn.team_inputs import TeamLayout
from tfddpg.nn.weights import Tensors
from tfddpg.ops.backend import tf

MOST_OPTIONS_TRIED = 16


class Actors:
    """Each agent's actor sees its own observation alone."""

    def __init__(self, layout: TeamLayout, config: MADDPGConfig) -> None:
        self.senses = senses = Senses("actor", layout, config)
        self.actions = {g.name: GroupActions(g, config.seed) for g in layout.spec.groups}
        self._temperature = config.gumbel_temperature
        self._heads = {
            name: MLP(
                scope,
                senses.sizes[name],
                config.net_arch,
                self.actions[name].size,
                config,
                OUTPUT_BOUND,
            )
            for name, scope in senses.scopes.items()
        }

    def __call__(self, inputs: Tensors) -> Tensors:
        """By group, [P, B, A] outputs: values before tanh, then logits."""
        with tf.name_scope("actors"):
            return {name: self._heads[name](parts) for name, parts in self.senses(inputs).items()}

    def choose(
        self, outputs: Tensors, inputs: Tensors, tick: tf.Tensor | None = None, stream: str = ""
    ) -> Tensors:
        """By group, [P, B, A] actions. With a `tick`, choices are drawn, and else the likeliest.

        A one-hot has the gradient of the softmax that it was drawn from (Jang et al. 2017).
        """
        chosen = {}
        for name, own in self.actions.items():
            values, logits = tf.split(outputs[name], [own.boxes.size, own.choices.size], axis=-1)
            parts = [tf.tanh(values)] * bool(own.boxes.size)
            if own.choices.size:
                if tick is not None:
                    logits += own.noise("gumbel", own.choices.size, tick, logits.shape[1], stream)
                table = own.table(logits, inputs)
                soft = tf.nn.softmax(table / self._temperature)
                hard = tf.one_hot(tf.argmax(table, axis=-1), own.choices.widest)
                parts.append(own.choices.untable(hard + (soft - tf.stop_gradient(soft))))
            chosen[name] = tf.concat(parts, axis=-1)
        return chosen


class Critics:
    """Each agent's Q functions. Central ones see everyone's actions."""

    def __init__(self, layout: TeamLayout, config: MADDPGConfig, actors: Actors) -> None:
        self.senses = senses = Senses("critic", layout, config)
        self.widths = {name: own.players * own.size for name, own in actors.actions.items()}
        self._central, columns = config.central_critic, np.arange(sum(self.widths.values()))
        self._actions, self._heads, self._sees_own, self._mine = actors.actions, {}, {}, {}
        start = 0
        for group in layout.spec.groups:
            name, own = group.name, actors.actions[group.name]
            self._sees_own[name] = not self._central or config.is_shared(group)
            mine = columns - start == np.arange(self.widths[name])[:, None]
            self._mine[name] = mine.reshape(own.players, own.size, -1).astype(np.float32)
            start += self.widths[name]
            inputs = (
                senses.sizes[name] + len(columns) * self._central + own.size * self._sees_own[name]
            )
            self._heads[name] = [
                MLP(
                    senses.scopes[name] / f"q{i}",
                    inputs,
                    config.critic_widths,
                    1,
                    config,
                    OUTPUT_BOUND,
                )
                for i in range(config.n_critics)
            ]

    def _parts(self, group: str, seen: Parts, own: tf.Tensor, joint: tf.Tensor) -> Parts:
        return seen + [own] * self._sees_own[group] + [joint] * self._central

    def __call__(self, seen: dict[str, Parts], actions: Tensors) -> Tensors:
        """By group, [critics, P, B] values of the [P, B, A] actions, given `senses`."""
        joint, values = side_by_side(actions), {}
        with tf.name_scope("critics"):
            for name, heads in self._heads.items():
                parts = self._parts(name, seen[name], actions[name], joint)
                values[name] = tf.stack([head(parts)[..., 0] for head in heads])
        return values

    def _instead(
        self, group: str, seen: Parts, own: tf.Tensor, placed: tf.Tensor, joint: tf.Tensor
    ) -> tf.Tensor:
        """[P, B] first critics' values, each for its agent's `own` action in place of `joint`'s.

        `placed` is `own` in its columns of the joint action, and zero in the others.
        """
        joint = joint * (1 - self._mine[group].sum(axis=1, keepdims=True)) + placed
        return self._heads[group][0](self._parts(group, seen, own, joint))[..., 0]

    def to_climb(self, seen: dict[str, Parts], actions: Tensors) -> Tensors:
        """By group, [P, B] values, each with a gradient for its own agent's action alone.

        An action that is one choice among few has every option valued. A critic's slope at a
        one-hot is pinned down by no data, and an actor can follow it to the worse option.
        """
        joint, values = tf.stop_gradient(side_by_side(actions)), {}
        for name, action in actions.items():
            own, (players, batch, size) = self._actions[name], action.shape
            if (own.boxes.size, own.choices.count) != (0, 1) or size > MOST_OPTIONS_TRIED:
                values[name] = self._instead(
                    name, seen[name], action, tf.matmul(action, self._mine[name]), joint
                )
                continue
            others = tf.concat([joint] * size, axis=0)
            each = np.stack([np.eye(size, dtype=np.float32)] * players), self._mine[name]
            options, placed = (tf.repeat(x, batch, axis=1) for x in each)
            table = tf.reshape(
                self._instead(name, seen[name], options, placed, others), [players, size, batch]
            )
            values[name] = tf.reduce_sum(tf.transpose(table, [0, 2, 1]) * action, axis=-1)
        return values
