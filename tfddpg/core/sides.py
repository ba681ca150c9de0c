"""The two sides of a game, and which of them has won."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from tfddpg.core.errors import InputError, listed, notice
from tfddpg.core.records import OUTCOME_KEY, Observations
from tfddpg.core.spec import EnvSpec

_tell_once = cache(notice)


class Sides:
    """The first player's side is number 0.

    Attributes:
        names: Of the sides.
        of: [P] the side of each player, in the order of `EnvSpec.players`.
    """

    def __init__(self, spec: EnvSpec, teams: Mapping[str, str]) -> None:
        own = [teams.get(player, player) for player in spec.players]
        self.names = list(dict.fromkeys(own))
        self.of = np.array([self.names.index(name) for name in own])

    def require_two(self, what: str, env_name: str) -> None:
        """Raise `InputError` for any other number."""
        if len(self.names) != 2:
            raise InputError(
                f"{what} needs a game of two sides, but {env_name} has {len(self.names)} "
                f"({listed(self.names)}). If it has several agents, give each its side in "
                "training: --set teams.AGENT=SIDE."
            )

    def means(self, values: np.ndarray) -> np.ndarray:
        """[N, sides] from [N, P]."""
        return np.stack([values[:, self.of == s].mean(1) for s in range(len(self.names))], axis=1)

    def lead(self, returns: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        """[N] how far side 0 is ahead: by the [N, P] `outcomes` that are not NaN, if there are any.

        Otherwise it is half the gap between the sides' mean `returns`.
        """
        given, sign = ~np.isnan(outcomes), 1 - 2 * self.of
        winners = np.stack([(outcomes[:, self.of == s] > 0).any(1) for s in range(2)])
        if winners.all(0).any():
            _tell_once(
                f"agents of both sides had a winning info[{OUTCOME_KEY!r}] in one game. Each "
                "agent's should be its own result."
            )
        told = np.where(given, sign * outcomes, 0).sum(1) / np.maximum(given.sum(1), 1)
        lead: np.ndarray = np.where(given.any(1), told, self.means(returns) @ [0.5, -0.5])
        return lead

    def results(self, returns: np.ndarray, outcomes: np.ndarray, side: np.ndarray) -> np.ndarray:
        """[N] 1, 0 or -1 for one side in each game. Of more than two, only the sole best wins."""
        if len(self.names) == 2:
            return np.asarray(np.sign(self.lead(returns, outcomes)) * (1 - 2 * side))
        scores = self.means(np.where(np.isnan(outcomes).any(1)[:, None], returns, outcomes))
        own = np.arange(len(self.names)) == side[:, None]
        return np.asarray(np.sign(scores[own] - np.where(own, -np.inf, scores).max(axis=1)))


def outcomes_in(observations: Observations, spec: EnvSpec) -> np.ndarray:
    """[B, P] what the agents were told of who has won. NaN where they were told nothing."""
    views = [observations.views[group.name] for group in spec.groups]
    return np.concatenate(
        [np.full(v.alive.shape, np.nan) if v.outcome is None else v.outcome for v in views], axis=1
    )
