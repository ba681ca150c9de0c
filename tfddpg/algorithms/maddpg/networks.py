"""All actors and all critics of a team. Those of a group are stacked, and run as one product.

An action is a vector: the values of its Boxes in [-1, 1], then a one-hot for each choice.
"""

from typing import NamedTuple

import numpy as np

from tfddpg.agents.team import Encoders, Parts
from tfddpg.algorithms.maddpg.config import MADDPGConfig
from tfddpg.nn.network import TorsoAndHead
from tfddpg.nn.team_inputs import TeamPreprocessor
from tfddpg.nn.weights import Blocks
from tfddpg.parts import ActionHead, Tensors, by_group, side_by_side, tf

MOST_OPTIONS_TRIED = 16


class Actors:
    """Each agent's actor sees its own observation alone.

    Attributes:
        heads: The `ActionHead` of each group.
    """

    def __init__(self, preprocessor: TeamPreprocessor, config: MADDPGConfig) -> None:
        self.encoders = encoders = Encoders("actor", preprocessor, config)
        self.heads = {
            g.name: ActionHead(g, config.seed, team=True) for g in preprocessor.spec.groups
        }
        self._temperature = config.gumbel_temperature
        self._layers = {
            name: TorsoAndHead(
                scope,
                "actor",
                encoders.sizes[name],
                config.net_arch,
                self.heads[name].size,
                config,
                output_bound=config.output_init,
            )
            for name, scope in encoders.scopes.items()
        }

    def __call__(self, inputs: Tensors, training: bool = False) -> Tensors:
        """By group, [P, B, A] outputs: values before tanh, then logits."""
        with tf.name_scope("actors"):
            seen = self.encoders(inputs, training)
            return {name: own(seen[name], training)["output"] for name, own in self._layers.items()}

    def choose(
        self, outputs: Tensors, inputs: Tensors, tick: tf.Tensor | None = None, stream: str = ""
    ) -> Tensors:
        """By group, [P, B, A] actions. With a `tick`, choices are drawn, and else the likeliest.

        A one-hot has the gradient of the softmax that it was drawn from (Jang et al. 2017).
        """
        chosen = {}
        for name, own in self.heads.items():
            values, logits = own.split(outputs[name])
            parts = [tf.tanh(values)] if own.boxes.size else []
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

    def __init__(
        self, preprocessor: TeamPreprocessor, config: MADDPGConfig, actors: Actors
    ) -> None:
        self.encoders = encoders = Encoders("critic", preprocessor, config)
        self.widths = {name: own.players * own.size for name, own in actors.heads.items()}
        self._central, columns = config.central_critic, np.arange(sum(self.widths.values()))
        self._actions, self._layers, self._sees_own, self._mine = actors.heads, {}, {}, {}
        start = 0
        for group in preprocessor.spec.groups:
            name, own = group.name, actors.heads[group.name]
            self._sees_own[name] = not self._central or config.is_shared(group)
            mine = columns - start == np.arange(self.widths[name])[:, None]
            self._mine[name] = mine.reshape(own.players, own.size, -1).astype(np.float32)
            start += self.widths[name]
            inputs = encoders.sizes[name] + (len(columns) if self._central else 0)
            inputs += own.size if self._sees_own[name] else 0
            self._layers[name] = [
                TorsoAndHead(
                    encoders.scopes[name] / f"q{i}",
                    "critic",
                    inputs,
                    config.critic_widths,
                    1,
                    config,
                    output_bound=config.output_init,
                )
                for i in range(config.n_critics)
            ]

    def _parts(self, group: str, seen: Parts, own: tf.Tensor, joint: tf.Tensor) -> Parts:
        parts = [*seen, own] if self._sees_own[group] else seen
        return [*parts, joint] if self._central else parts

    def __call__(self, seen: dict[str, Parts], actions: Tensors, training: bool = False) -> Tensors:
        """By group, [critics, P, B] values of the [P, B, A] actions, given what `encoders` gave."""
        joint, values = side_by_side(actions), {}
        with tf.name_scope("critics"):
            for name, each in self._layers.items():
                parts = self._parts(name, seen[name], actions[name], joint)
                values[name] = tf.stack([own(parts, training)["output"][..., 0] for own in each])
        return values

    def by_group(self, action: tf.Tensor) -> Tensors:
        """The [B, A] actions of all agents side by side, as [P, B, A] for each group."""
        return by_group(action, self._actions)

    def _instead(
        self, group: str, seen: Parts, own: tf.Tensor, placed: tf.Tensor, joint: tf.Tensor
    ) -> tf.Tensor:
        """[P, B] first critics' values, each for its agent's `own` action in place of `joint`'s.

        `placed` is `own` in its columns of the joint action, and zero in the others.
        """
        joint = joint * (1 - self._mine[group].sum(axis=1, keepdims=True)) + placed
        return self._layers[group][0](self._parts(group, seen, own, joint))["output"][..., 0]

    def policy_values(self, seen: dict[str, Parts], actions: Tensors) -> Tensors:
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


class Networks(NamedTuple):
    """All actors and all critics, or all their targets."""

    actor: Actors
    critic: Critics

    @property
    def blocks(self) -> Blocks:
        """Their weights."""
        return self.actor.encoders.blocks | self.critic.encoders.blocks
