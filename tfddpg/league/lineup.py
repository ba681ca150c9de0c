"""Which policy plays for which agents, and how its learner sees the game."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from tfddpg.core.errors import InputError, listed
from tfddpg.core.records import Actions, GroupObservation, Observations
from tfddpg.core.sides import Sides
from tfddpg.core.spec import SOLO, EnvSpec
from tfddpg.ops.arrays import Array, ops_for

COMMON = "common"


@dataclass(frozen=True)
class Role:
    """One policy. It acts for `U` units in each environment: single players, or whole sides.

    To the policy and its learners, each unit is an environment, so that a batch has `B * U` rows.

    Attributes:
        key: What its tensors are stored under, since `name` is the user's text.
        spec: What a unit looks like.
        players: [U, N] the units' players, by their place among all.
        parts: For each group of `spec`, the environment's group and the [U, P] places in it.
    """

    name: str
    key: str
    spec: EnvSpec
    players: np.ndarray
    parts: dict[str, tuple[str, np.ndarray]]

    @property
    def units(self) -> int:
        """`U`."""
        return len(self.players)

    def observations(self, whole: Observations) -> Observations:
        """What the units see. A side's players all count as present until the episode ends.

        That way the dead go on sharing their side's rewards.
        """
        views = {}
        for name, (group, places) in self.parts.items():
            view = whole.views[group]
            leaves = {key: _rows(x, places) for key, x in view.observation.items()}
            present = np.ones((view.alive.shape[0] * self.units, places.shape[1]), bool)
            legal = None if view.legal is None else _rows(view.legal, places)
            views[name] = GroupObservation(leaves, present, present, legal)
        return Observations(views)


def _rows(values: Array, places: np.ndarray) -> Array:
    xp = ops_for(values)
    return xp.reshape(xp.take(values, places.ravel(), 1), (-1, places.shape[1], *values.shape[2:]))


class Lineup:
    """The sides and the roles.

    Args:
        by_side: Whether a unit is a whole side, and not one player.

    Attributes:
        symmetric: Whether both sides are played by the same policies.
    """

    def __init__(
        self,
        spec: EnvSpec,
        teams: Mapping[str, str],
        policies: Mapping[str, str],
        symmetric: bool,
        by_side: bool,
    ) -> None:
        self._spec, self.sides = spec, Sides(spec, teams)
        self._group = [group for group in spec.groups for _ in group.players]
        usual = [COMMON if symmetric else teams[player] for player in spec.players]
        if not by_side:  # one policy for each pair of spaces
            kinds = {(name, group.name) for name, group in zip(usual, self._group, strict=True)}
            mixed = {a for a, group in kinds for b, other in kinds if a == b and group != other}
            pairs = zip(usual, self._group, strict=True)
            usual = [f"{name}-{group.name}" if name in mixed else name for name, group in pairs]
        names = np.array(
            [policies.get(p, name) for p, name in zip(spec.players, usual, strict=True)]
        )
        self.roles: list[Role] = []
        for name in dict.fromkeys(names.tolist()):
            players = np.flatnonzero(names == name)
            unit_of = self.sides.of[players] if by_side else players
            units = [players[unit_of == unit] for unit in np.unique(unit_of)]
            self.roles.append(self._role(name, units, by_side))
        played = [set(names[self.sides.of == side]) for side in range(len(self.sides.names))]
        self.symmetric = len(played) == 2 and played[0] == played[1]
        if symmetric and len(played) == 2 and not self.symmetric:
            raise InputError(
                f"symmetric=true needs the same spaces and policies on both sides, but they have "
                f"{' and '.join(listed(sorted(own)) for own in played)}. Leave it out."
            )

    def _role(self, name: str, units: list[np.ndarray], by_side: bool) -> Role:
        spec, everyone = self._spec, self._spec.players
        shapes = [[self._group[player].name for player in unit] for unit in units]
        for unit, shape in zip(units, shapes, strict=True):
            if shape != shapes[0]:
                one, other = (listed([everyone[p] for p in each]) for each in (units[0], unit))
                raise InputError(
                    f"The policy {name} would play for {one} and for {other}, which differ in "
                    "their spaces or their number. Give them policies of their own."
                )
        players, groups, parts = np.array(units), [], {}
        for group in spec.groups:
            own = players[:, np.array(shapes[0]) == group.name]
            if own.size:
                names = tuple(everyone[player] for player in own[0]) if by_side else (SOLO,)
                groups.append(replace(group, name=group.name if by_side else SOLO, players=names))
                parts[groups[-1].name] = group.name, own - spec.places[group.name].start
        return Role(
            name, f"role{len(self.roles)}", EnvSpec(tuple(groups), team=by_side), players, parts
        )

    def join(self, by_role: list[Actions]) -> Actions:
        """The environment's actions, from those of each role's rows."""
        actions = {}
        for group in self._spec.groups:
            pieces = [
                (own[name], places)
                for role, own in zip(self.roles, by_role, strict=True)
                for name, (outer, places) in role.parts.items()
                if outer == group.name
            ]
            order = np.argsort(np.concatenate([places.ravel() for _, places in pieces]))
            leaves = {}
            for key, leaf in group.action.leaves.items():
                xp = ops_for(pieces[0][0][key])
                each = [xp.reshape(own[key], (-1, at.size, *leaf.shape)) for own, at in pieces]
                leaves[key] = xp.take(xp.concat(each, 1), order, 1)
            actions[group.name] = leaves
        return actions
