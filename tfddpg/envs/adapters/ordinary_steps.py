"""A quick reading of a team's commonest step, in which all play on and nothing is unusual."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.masks import MASK_KEY
from tfddpg.core.spaces import all_finite
from tfddpg.envs.adapters.forms import StepResult
from tfddpg.envs.adapters.team import Team

_DICTS = {dict, defaultdict}  # mpe2 pays its rewards in the second


class _Group(NamedTuple):
    agents: list[Any]
    shape: tuple[int, ...]  # of their observations together
    arrays: list[str]  # the names of those, and of `alive` and `acting`


class OrdinarySteps:
    """It fills in what `TeamStepper` would, and leaves every doubt and every error to it.

    Attributes:
        apply: Whether all observations are arrays of floats that need no padding.
    """

    def __init__(self, team: Team) -> None:
        groups = team.spec.groups
        self.apply = not team.spec.is_padded and all(
            g.observation.kind == "Box" and g.observation.dtype in ("float32", "float64")
            for g in groups
        )
        self._agents = [team.agents[name] for name in team.spec.players]
        self._nobody = dict.fromkeys(self._agents, False)
        self._groups = [
            _Group(
                [team.agents[name] for name in group.players],
                (len(group.players), *group.observation.shape),
                [f"{group.name}/{part}" for part in ("observation/", "alive", "acting")],
            )
            for group in groups
        ]

    def read(self, outcome: StepResult, row: int, result: Any, present: Any) -> bool:
        """Fill a row from the five dicts of a step in which all acted, or say that it cannot."""
        seen, rewards, ends, cuts, infos = result
        everyone = self._nobody.keys()
        try:
            if {*map(type, result)} - _DICTS or not ends == cuts == self._nobody:
                return False
            if not set(present) == rewards.keys() == everyone:
                return False
            paid = np.array([rewards[agent] for agent in self._agents])
            views = [np.array([seen[agent] for agent in group.agents]) for group in self._groups]
        except (KeyError, TypeError, ValueError):
            return False
        if paid.ndim != 1 or paid.dtype.kind not in "fi" or not all_finite(paid):
            return False
        if infos and any(isinstance(x, Mapping) and MASK_KEY in x for x in infos.values()):
            return False
        for view, group in zip(views, self._groups, strict=True):
            if view.shape != group.shape or view.dtype.kind != "f" or not all_finite(view):
                return False
        arrays, outcome.reward[row] = outcome.observation, paid
        for view, group in zip(views, self._groups, strict=True):
            observation, alive, acting = group.arrays
            arrays[observation][row] = view
            arrays[alive][row] = arrays[acting][row] = True
        return True
