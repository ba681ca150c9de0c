"""The positions at the nodes of a batch of trees, where the rules are in Python."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfddpg.core.masks import option_counts
from tfddpg.core.positions import Moved, Position, View
from tfddpg.core.spec import Group
from tfddpg.envs.adapters.forms import blank_value
from tfddpg.envs.games.tensor_games import Views
from tfddpg.ops.arrays import Array


class Outcomes(NamedTuple):
    """Where one move in each of B games has led."""

    views: Views
    reward: Array  # [B, P]
    ended: Array  # [B]
    open: Array  # [B], as in `Leaf`


class PythonMoves:
    """Its nodes are numbered as the trees' are. A tree without a root idles."""

    def __init__(self, group: Group, roots: Sequence[Position | None]) -> None:
        self._group, self._nodes = group, [[root] for root in roots]
        self._endings: dict[tuple[int, int, int], tuple[Moved, View | None]] = {}

    def _after(
        self, row: int, parent: Position, number: int, move: int
    ) -> tuple[Moved, View | None]:
        if known := self._endings.get((row, number, move)):
            self._nodes[row].append(None)
            return known
        moved = (position := parent.copy()).play(move)
        result = moved, None if moved.ended else position.view()
        self._nodes[row].append(None if moved.stops or moved.by_chance else position)
        if moved.stops and not moved.by_chance:
            self._endings[row, number, move] = result
        return result

    def play(self, numbers: np.ndarray, moves: np.ndarray) -> Outcomes:
        """Make one move from one node of each tree, and keep the result as its next node."""
        size, players = len(self._nodes), len(self._group.players)
        seat, reward = np.zeros((size, players), bool), np.zeros((size, players), np.float32)
        leaves = blank_value(self._group.observation, (size,))
        legal = np.ones((size, *option_counts(self._group.action)), bool)
        ended, is_open = np.ones(size, bool), np.ones(size, bool)
        for row, (number, move) in enumerate(zip(numbers.tolist(), moves.tolist(), strict=True)):
            if (parent := self._nodes[row][number]) is None:
                continue
            moved, view = self._after(row, parent, number, move)
            reward[row], ended[row] = moved.reward, moved.ended
            is_open[row] = moved.stops or moved.by_chance
            if view:
                seat[row, view.seat], legal[row] = True, view.legal
                for name, values in view.observation.items():
                    leaves[name][row] = values
        return Outcomes(Views(seat, leaves, legal), reward, ended, is_open)
