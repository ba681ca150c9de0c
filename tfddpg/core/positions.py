"""Positions of a game, as those who look ahead see them. A move is an action counted from 0."""

from typing import NamedTuple, Protocol

import numpy as np

from tfddpg.core.spaces import Arrays


class Moved(NamedTuple):
    """What a move did."""

    reward: np.ndarray  # [P], by seat
    ended: bool  # the game is over
    cut: bool  # time ran out
    by_chance: bool  # dice had a part in it

    @property
    def stops(self) -> bool:
        """Whether no move can follow."""
        return self.ended or self.cut


class View(NamedTuple):
    """What the player to move sees."""

    seat: int
    observation: Arrays  # by leaf
    legal: np.ndarray  # [A] bool

    @property
    def moves(self) -> list[int]:
        """The legal ones."""
        return list(self.legal.nonzero()[0].tolist())

    def as_bytes(self) -> bytes:
        """The same for two views only if they are equal."""
        parts = np.int64(self.seat), self.legal, *self.observation.values()
        return b"".join(part.tobytes() for part in parts)


class Position(Protocol):
    """A game in progress that is the caller's to change."""

    def view(self) -> View:
        """What the player to move sees. It must not be asked once the game has ended."""

    def play(self, move: int) -> Moved:
        """Make a legal move."""

    def copy(self) -> "Position":
        """An independent game in the same position. Both throw the same dice, one after another."""


class Games(Protocol):
    """The games in progress in a batch of environments."""

    def at(self, row: int, seed: int) -> Position | None:
        """A copy of one, or None if no move is wanted there.

        It has dice of its own, from the seed, so it cannot foresee the real game's throws.
        """

    def only(self, wanted: np.ndarray) -> "Games":
        """The same, with a move wanted only in these [B] rows."""
