"""The boards of games of so many in a row, and minimax on them. It needs no TensorFlow."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np


class Board(NamedTuple):
    """Cells are numbered row by row from the top. An action is a cell, or a column."""

    name: str
    rows: int
    columns: int
    length: int
    falls: bool

    @property
    def cells(self) -> int:
        """The number of cells."""
        return self.rows * self.columns

    @property
    def actions(self) -> int:
        """The number of actions."""
        return self.columns if self.falls else self.cells

    def lines(self) -> np.ndarray:
        """[lines, cells] bool: the sets of cells that win."""
        found, steps = [], np.arange(self.length)
        ways = (0, 1), (1, 0), (1, 1), (1, -1)
        for row, column, (down, right) in product(range(self.rows), range(self.columns), ways):
            ys, xs = row + down * steps, column + right * steps
            if ys[-1] < self.rows and 0 <= xs[-1] < self.columns:
                found.append(np.isin(np.arange(self.cells), ys * self.columns + xs))
        return np.array(found)

    def symmetries(self) -> list[tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]]:
        """The mirror image, and where no stone falls all seven other views of a square."""
        if self.falls:
            return [(np.fliplr, np.arange(self.columns)[::-1])]
        cells = np.arange(self.cells).reshape(self.rows, self.columns)
        views = [partial(_turned, turns, flip) for turns in range(4) for flip in (False, True)]
        return [(view, np.argsort(view(cells), axis=None)) for view in views[1:]]


def _turned(turns: int, flip: bool, board: np.ndarray) -> np.ndarray:
    return np.rot90(np.fliplr(board) if flip else board, turns)


TIC_TAC_TOE = Board("tic_tac_toe", 3, 3, 3, False)
CONNECT_FOUR = Board("connect_four", 6, 7, 4, True)
BOARDS = {
    "tictactoe_v3": TIC_TAC_TOE,
    "TFTicTacToe-v0": TIC_TAC_TOE,
    "connect_four_v3": CONNECT_FOUR,
    "TFConnectFour-v0": CONNECT_FOUR,
}


def _bits(cells: np.ndarray) -> int:
    return sum(1 << int(cell) for cell in np.flatnonzero(cells))


class Minimax:
    """Looks `depth` moves ahead, its own next one included. Only a win or a loss counts."""

    def __init__(self, board: Board, depth: int) -> None:
        self._depth, lines = depth, board.lines()
        self._through = {1 << c: [_bits(x) for x in lines if x[c]] for c in range(board.cells)}
        self._stacks = [
            [1 << cell for cell in range(action, board.cells, board.actions)][::-1]
            for action in range(board.actions)
        ]
        self._value = lru_cache(2**18)(self._best)

    def _after(self, own: int, other: int, action: int, depth: int) -> int | None:
        """The mover's value of an action, or None if it is illegal."""
        stone = next((cell for cell in self._stacks[action] if not cell & (own | other)), None)
        if stone is None:
            return None
        own |= stone
        if any(own & line == line for line in self._through[stone]):
            return 1
        return -self._value(other, own, depth - 1) if depth > 1 else 0

    def _best(self, own: int, other: int, depth: int) -> int:
        best = None
        for action in range(len(self._stacks)):
            value = self._after(own, other, action, depth)
            if value == 1:
                return 1
            best = best if value is None or (best is not None and best >= value) else value
        return best or 0

    def best_moves(self, planes: np.ndarray) -> list[int]:
        """All that are as good as any, for [H, W, 2] stones of the mover and of the other."""
        own, other = _bits(planes[..., 0]), _bits(planes[..., 1])
        values = [self._after(own, other, a, self._depth) for a in range(len(self._stacks))]
        best = max(value for value in values if value is not None)
        return [action for action, value in enumerate(values) if value == best]
