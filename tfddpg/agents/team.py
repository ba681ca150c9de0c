"""What a team's actors and critics are given. Inside networks players come first: [P, B, ...]."""

from collections.abc import Mapping

import numpy as np

from tfddpg.agents.action_head import ActionHead, swap
from tfddpg.agents.settings.team import TeamConfig
from tfddpg.core.records import under
from tfddpg.core.spec import Group
from tfddpg.nn.encoder import TeamEncoder
from tfddpg.nn.layers import standardise
from tfddpg.nn.team_inputs import ALIVE, STATE, TeamPreprocessor
from tfddpg.nn.weights import Blocks, Scope, Tensors
from tfddpg.runtime.backend import tf

#: Pieces of a network's input, each [P, B, N], or [B, N] if it is the same for all players.
Parts = list[tf.Tensor]


def side_by_side(by_group: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """The [P, B, N] of all groups as one [B, ...] row for each environment."""
    rows = [tf.reshape(swap(x), [x.shape[1], -1]) for x in by_group.values()]
    return tf.concat(rows, axis=1)


def by_group(action: tf.Tensor, heads: Mapping[str, ActionHead]) -> Tensors:
    """The [B, A] actions of all agents side by side, as [P, B, A] for each group."""
    pieces = tf.split(action, [own.players * own.size for own in heads.values()], axis=1)
    return {
        name: swap(tf.reshape(piece, [-1, own.players, own.size]))
        for (name, own), piece in zip(heads.items(), pieces, strict=True)
    }


def flags(inputs: Tensors, group: str, name: str) -> tf.Tensor:
    """A group's `alive` or `acting`, as [P, B] ones and zeros."""
    return tf.transpose(tf.cast(inputs[f"{group}/{name}"], tf.float32))


class Encoders:
    """The encoders of all actors, or of all critics, and the scopes for the layers after them.

    A central critic sees the state, or else the features of everyone who is alive, and who that
    is. Only its own features carry a gradient. One that is shared is also told whose critic it is.

    Attributes:
        sizes: By group, the total length of the parts.
        features: The length of all agents' own features together.
    """

    def __init__(self, role: str, preprocessor: TeamPreprocessor, config: TeamConfig) -> None:
        self._config, self._groups = config, preprocessor.spec.groups
        self._central = role == "critic" and config.central_critic
        self._identify = role == "critic" or config.identify_agents
        self.scopes = {
            g.name: Scope(config.seed, f"{g.name}/{role}", members=config.members(g))
            for g in self._groups
        }
        self._own: dict[str, TeamEncoder] = {}
        self._of_state: dict[str, TeamEncoder] = {}
        own = config.encoder_role(role)
        for name, scope in self.scopes.items():
            self._own[name] = TeamEncoder(scope / "encoder", preprocessor.groups[name], config, own)
            if self._central and preprocessor.state:
                self._of_state[name] = TeamEncoder(
                    scope / "state", preprocessor.state, config, None
                )
        self.convolves = any(e.convolves for e in [*self._own.values(), *self._of_state.values()])
        self.features = sum(len(g.players) * self._own[g.name].size for g in self._groups)
        self.sizes = {}
        for group in self._groups:
            size = self._own[group.name].size if self._sees_itself(group) else 0
            if self._central:
                size += self._of_state[group.name].size if self._of_state else self.features
                size += len(preprocessor.spec.players)
            self.sizes[group.name] = size + len(group.players) if self._is_told(group) else size

    @property
    def blocks(self) -> Blocks:
        """The weights of all scopes."""
        return {name: block for s in self.scopes.values() for name, block in s.blocks.items()}

    def _sees_itself(self, group: Group) -> bool:
        return not self._central or self._config.is_shared(group) or not self._own[group.name].plain

    def _is_told(self, group: Group) -> bool:
        return self._identify and self._config.is_shared(group)

    def _encode(self, encoder: TeamEncoder, inputs: Tensors, training: bool) -> tf.Tensor:
        features = encoder(inputs, training)
        return standardise(features) if self._config.feature_norm else features

    def __call__(self, inputs: Tensors, training: bool = False) -> dict[str, Parts]:
        """The parts of each group's input."""
        own = {
            name: self._encode(e, under(name, inputs), training) for name, e in self._own.items()
        }
        alive = {name: flags(inputs, name, ALIVE)[..., None] for name in own}
        common = [side_by_side(alive)] if self._central else []
        if self._central and not self._of_state:
            common.append(tf.stop_gradient(side_by_side({n: own[n] * alive[n] for n in own})))
        parts = {}
        for group in self._groups:
            name, (players, batch, _) = group.name, own[group.name].shape
            parts[name] = [own[name]] if self._sees_itself(group) else []
            if self._is_told(group):
                identity = np.eye(players, dtype=np.float32)[:, None]
                rows = batch or tf.shape(own[name])[1]
                parts[name].append(tf.broadcast_to(identity, [players, rows, players]))
            if self._of_state:
                state = self._encode(self._of_state[name], under(STATE, inputs), training)
                parts[name].append(state[0] if state.shape[0] == 1 else state)
            parts[name] += common
            if players == 1:  # so that results have the axis of players
                parts[name] = [x if x.shape.rank == 3 else x[None] for x in parts[name]]
        return parts


def member_means(values: tf.Tensor, weight: tf.Tensor, members: int | None) -> tf.Tensor:
    """The weighted mean of [P, B] values for each of a group's networks: [members], or [1]."""
    values, weight = (tf.reshape(x, [members or 1, -1]) for x in (weight * values, weight))
    return tf.reduce_sum(values, axis=1) / tf.maximum(tf.reduce_sum(weight, axis=1), 1.0)
