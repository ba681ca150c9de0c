"""Steps as flat arrays, which a journal and a pipe can hold, and their form as `Observations`s."""

from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.records import (
    Actions,
    GroupObservation,
    Observations,
    Requirements,
    prefixed,
    under,
)
from tfddpg.core.spaces import Arrays, Space
from tfddpg.core.spec import SOLO, EnvSpec


class StepResult(NamedTuple):
    """What `N` environments gave. Each array is [N, ...], and a copy."""

    observation: Arrays  # for a team, every agent's
    legal: np.ndarray | None
    reward: np.ndarray  # for a team, [N, players]
    terminated: np.ndarray
    truncated: np.ndarray
    extras: Arrays
    infos: Any = ()  # a list of each one's whole `info`, which is no copy
    valid: np.ndarray | None = None  # as in `Step`


class SoloForm:
    """One player, whose arrays have no axis for players.

    Attributes:
        actions: The leaves of flat actions, by name.
    """

    def __init__(self, spec: EnvSpec, size: int) -> None:
        self.actions, self._everyone = spec.solo.action.leaves, np.ones((size, 1), bool)

    def flat(self, actions: Actions) -> Arrays:
        """Actions as a stepper takes them."""
        return {name: array[:, 0] for name, array in actions[SOLO].items()}

    def observations(self, seen: StepResult) -> Observations:
        """What is seen."""
        leaves = {name: array[:, None] for name, array in seen.observation.items()}
        legal = None if seen.legal is None else seen.legal[:, None]
        return Observations({SOLO: GroupObservation(leaves, self._everyone, self._everyone, legal)})

    def reward(self, seen: StepResult) -> Arrays:
        """[B, P] rewards by group."""
        return {SOLO: seen.reward[:, None]}


class TeamForm:
    """The same for groups of players, whose arrays are named `GROUP/...`."""

    def __init__(self, spec: EnvSpec) -> None:
        self._spec = spec
        self.actions = {
            f"{group.name}/{name}": Space(leaf.kind, (len(group.players), *leaf.shape), leaf.dtype)
            for group in spec.groups
            for name, leaf in group.action.leaves.items()
        }

    def blank(self, needs: Requirements) -> Arrays:
        """The [1, ...] arrays of a moment at which everyone is absent."""
        arrays: Arrays = {}
        for group in self._spec.groups:
            shape = 1, len(group.players)
            own = prefixed("observation", blank_value(group.observation, shape))
            own |= {"alive": np.zeros(shape, bool), "acting": np.zeros(shape, bool)}
            if group.real_options.size:
                own["legal"] = group.real_options[None]
            if needs.corrections:
                own["correction"] = np.full(shape, -1, np.float32)
            if needs.outcomes:
                own["outcome"] = np.full(shape, np.nan, np.float32)
            arrays |= prefixed(group.name, own)
        if self._spec.state and needs.state:
            arrays |= prefixed("state", blank_value(self._spec.state, (1,)))
        return arrays

    def flat(self, actions: Actions) -> Arrays:
        """Actions as a stepper takes them."""
        return {f"{g}/{name}": a for g, leaves in actions.items() for name, a in leaves.items()}

    def observations(self, seen: StepResult) -> Observations:
        """What is seen."""
        views = {}
        for group in self._spec.groups:
            own = under(group.name, seen.observation)
            optional = (own.get(name) for name in ("legal", "outcome"))
            seen_by = under("observation", own), own["alive"], own["acting"]
            views[group.name] = GroupObservation(*seen_by, *optional)
        return Observations(views, under("state", seen.observation) or None)

    def reward(self, seen: StepResult) -> Arrays:
        """[B, P] rewards by group."""
        return {name: seen.reward[:, place] for name, place in self._spec.places.items()}


def form_of(spec: EnvSpec, size: int) -> SoloForm | TeamForm:
    """The form for a batch of `size` such environments."""
    return TeamForm(spec) if spec.team else SoloForm(spec, size)


def blank_value(space: Space, batch: tuple[int, ...]) -> Arrays:
    """Zeros for each leaf, or its lowest value where it is discrete."""
    return {
        name: np.full((*batch, *leaf.shape), 0 if leaf.kind == "Box" else leaf.low, leaf.dtype)
        for name, leaf in space.leaves.items()
    }
