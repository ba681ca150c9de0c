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
        self._central, self._actions = config.central_critic, actors.actions
        self._own = {g.name: not self._central or config.is_shared(g) for g in layout.spec.groups}
        self.widths = {name: own.players * own.size for name, own in actors.actions.items()}
        self._heads = {}
        for name, scope in senses.scopes.items():
            size = senses.sizes[name] + sum(self.widths.values()) * self._central
            size += actors.actions[name].size * self._own[name]
            self._heads[name] = [
                MLP(scope / f"q{i}", size, config.critic_widths, 1, config, OUTPUT_BOUND)
                for i in range(config.n_critics)
            ]

    def __call__(self, seen: dict[str, Parts], actions: Tensors, *, climb: bool = False) -> Tensors:
        """By group, [critics, P, B] values of the [P, B, A] actions, given `senses`.

        To `climb`, only the first critic runs, and each agent's value has a gradient for that
        agent's action alone.
        """
        joint, values = tf.stop_gradient(side_by_side(actions)), {}
        with tf.name_scope("critics"):
            for name, heads in self._heads.items():
                parts = seen[name] + [actions[name]] * self._own[name]
                if self._central:
                    parts.append(joint + self._own_share(name, actions[name]) if climb else joint)
                values[name] = tf.stack(
                    [head(parts)[..., 0] for head in heads[: 1 if climb else None]]
                )
        return values

    def _own_share(self, group: str, action: tf.Tensor) -> tf.Tensor:
        """[P, B, joint] zeros, in which each agent's own columns carry its action's gradient."""
        players, batch, _ = action.shape
        mine = np.eye(players, dtype=np.float32)[:, None, :, None]
        zeros = tf.reshape(
            mine * (action - tf.stop_gradient(action))[:, :, None], [players, batch, -1]
        )
        widths, place = list(self.widths.values()), list(self.widths).index(group)
        return tf.pad(zeros, [[0, 0], [0, 0], [sum(widths[:place]), sum(widths[place + 1 :])]])
