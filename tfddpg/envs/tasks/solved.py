"""Zero-sum games of two that are small enough for exact best responses."""

from abc import ABC, abstractmethod

import numpy as np


class SolvedGame(ABC):
    """A strategy is a [situations, actions] table of probabilities."""

    @abstractmethod
    def situations(self) -> np.ndarray:
        """[situations, ...] every observation on which a player can act."""

    @abstractmethod
    def pure_strategies(self, seat: int) -> np.ndarray:
        """[N, situations, actions] all those of one seat."""

    @abstractmethod
    def values(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """[N, M] what the first player expects, for N of its strategies and M of the other's."""

    def exploitability(self, strategies: np.ndarray, weights: np.ndarray) -> float:
        """The mean over both seats of what a best response earns, as OpenSpiel defines it.

        Args:
            strategies: [N, 2, situations, actions], by seat.
            weights: [2, N] the chance that a seat plays a whole game by each of them.
        """
        as_first = self.values(self.pure_strategies(0), strategies[:, 1]) @ weights[1]
        as_second = -weights[0] @ self.values(strategies[:, 0], self.pure_strategies(1))
        return float(as_first.max() + as_second.max()) / 2
