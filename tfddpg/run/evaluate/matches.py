"""The games of an evaluation against opponents, one by one."""

import hashlib
from typing import NamedTuple

import numpy as np

from tfddpg.core.records import Actions, Step
from tfddpg.envs.random_play import Turn


class Game(NamedTuple):
    """One game, from the policy's point of view."""

    opponent: str
    side: int
    result: int  # 1 for a win, 0 for a draw and -1 for a loss
    moves: list[int]  # in a turn-based game with Discrete moves, every player's
    digest: str  # the same for two games only if all that was seen and done in them was
    stake: float = 1.0  # what it counts for in a rating


class Scoresheet:
    """Follows one batch of games."""

    def __init__(self, size: int) -> None:
        self.moves: list[list[int]] = [[] for _ in range(size)]
        self._hashes = [hashlib.blake2b(digest_size=8) for _ in range(size)]

    @property
    def digests(self) -> list[str]:
        """One for each game."""
        return [each.hexdigest() for each in self._hashes]

    def stepped(self, turn: Turn, actions: Actions, step: Step) -> None:
        """Note what those who acted saw and did, and what it paid."""
        for name, view in turn.observations.views.items():
            leaves = [*view.observation.values(), *actions[name].values()]
            for row in np.flatnonzero(turn.wanted[:, 0]):
                acting = view.acting[row]
                for leaf in (*(x[row, acting] for x in leaves), step.reward[name][row]):
                    self._hashes[row].update(leaf.tobytes())
                if (own := actions[name].get("")) is not None and own.ndim == 2:
                    self.moves[row] += own[row, acting].tolist()
