"""The table of who has beaten whom, and what follows from it: ratings and a Nash mixture."""

import numpy as np

from tfddpg.core.spaces import Arrays

ELO = 400 / np.log(10)
#: A new snapshot starts with its learner's recent games, but as at most this many for an opponent.
INHERITED = 10.0


class Payoffs:
    """Row `i` is a slot on side 0, and column `j` its opponent on side 1.

    In a symmetric game, each result is entered from both points of view.

    Args:
        by_stakes: Whether a game is won by its lead's share of the largest so far, and not whole.
            Where all stakes are equal, that is the same.
    """

    def __init__(self, slots: int, symmetric: bool, by_stakes: bool = False) -> None:
        self._sums, self.symmetric = np.zeros((3, slots, slots)), symmetric
        self.games, self._wins, self._leads = self._sums
        self._by_stakes, self._stake = by_stakes, 0.0

    @property
    def _points(self) -> np.ndarray:
        if not (self._by_stakes and self._stake):
            return np.asarray(self._wins)
        return np.asarray((self.games + self._leads / self._stake) / 2)

    @property
    def win_rate(self) -> np.ndarray:
        """Side 0's, with a draw as half a win and one drawn game added to each pair."""
        rate: np.ndarray = (self._points + 0.5) / (self.games + 1)
        return rate

    @property
    def lead(self) -> np.ndarray:
        """Side 0's mean lead: see `Sides.lead`. It is 0 for a pair that has not met."""
        mean: np.ndarray = self._leads / np.maximum(self.games, 1e-9)
        return mean

    def record(self, rows: np.ndarray, columns: np.ndarray, lead: np.ndarray) -> None:
        """Enter [N] games."""
        self._stake = float(np.abs(lead).max(initial=self._stake))
        if self.symmetric:
            rows, columns, lead = np.r_[rows, columns], np.r_[columns, rows], np.r_[lead, -lead]
        cells, results = rows * len(self.games) + columns, [None, (np.sign(lead) + 1) / 2, lead]
        for sums, weights in zip(self._sums, results, strict=True):
            sums += np.bincount(cells, weights, sums.size).reshape(sums.shape)

    def fade(self, learners: int, factor: float) -> None:
        """Let the games of the first slots count for less, since those have changed since."""
        self._sums[:, :learners] *= factor
        self._sums[:, learners:, :learners] *= factor

    def inherit(self, slot: int, learner: int) -> None:
        """Begin the row and the column of a snapshot."""
        for sums in (self._sums, self._sums.transpose(0, 2, 1)):
            own = sums[:, learner]
            sums[:, slot] = own * INHERITED / np.maximum(own[0], INHERITED)

    def ratings(self, slots: list[int]) -> np.ndarray:
        """[2, slots] Elo ratings on each side, as differences from that of the first slot."""
        cells, count = np.ix_(slots, slots), len(slots)
        games, points = self.games[cells], self._points[cells]
        if self.symmetric:
            found = np.tile(bradley_terry(games, points), (2, 1))
        else:
            blank = np.zeros_like(games)
            played = np.block([[blank, games], [games.T, blank]])
            scored = np.block([[blank, points], [(games - points).T, blank]])
            found = bradley_terry(played, scored).reshape(2, count)
        relative: np.ndarray = ELO * (found - found[:, :1])
        return relative

    def nash(self, slots: list[int]) -> np.ndarray:
        """[2, slots] the mixture of each side that is an equilibrium among these."""
        return np.array(equilibrium(self.lead[np.ix_(slots, slots)]))

    def clear(self) -> None:
        """Forget every game."""
        self._sums[:], self._stake = 0, 0.0

    def arrays(self) -> Arrays:
        """The sums, by name."""
        sums = dict(zip(("games", "points", "leads"), self._sums.copy(), strict=True))
        return sums | ({"stake": np.array(self._stake)} if self._by_stakes else {})

    def assign(self, arrays: Arrays) -> None:
        """The inverse of `arrays`."""
        self._sums[:] = [arrays[name] for name in ("games", "points", "leads")]
        self._stake = float(arrays.get("stake", 0.0))


def bradley_terry(games: np.ndarray, points: np.ndarray, prior: float = 0.01) -> np.ndarray:
    """[N] strengths `s`, such that `i` beats `j` with the probability `sigmoid(s[i] - s[j])`.

    They are the likeliest under a Gaussian `prior` of that precision, which keeps the strength of
    a player who never loses finite.

    Args:
        games: [N, N] how often two have met. It is symmetric.
        points: [N, N] how many of those the row's player won.
    """
    strength = np.zeros(len(games))
    for _ in range(100):
        chance = 0.5 + 0.5 * np.tanh((strength[:, None] - strength) / 2)
        slope = (points - games * chance).sum(1) - prior * strength
        weight = games * chance * (1 - chance)
        step = np.linalg.solve(np.diag(weight.sum(1) + prior) - weight, slope)
        strength += step / max(1.0, np.abs(step).max())  # Newton's, but never a leap
        if np.abs(step).max() < 1e-6:
            break
    return strength


def equilibrium(payoff: np.ndarray, rounds: int = 1000) -> tuple[np.ndarray, np.ndarray]:
    """The row's and the column's mixtures in the zero-sum game that pays the row `payoff`.

    It is predictive regret matching+ with alternation and quadratic weights (Farina et al. 2021).
    Unlike a linear program it spreads over strategies that are equally good.
    """
    tables = payoff, -payoff.T
    regrets, totals = ([np.zeros(len(table)) for table in tables] for _ in range(2))
    plays = [np.full(len(table), 1 / len(table)) for table in tables]
    for number in range(1, rounds + 1):
        for side, table in enumerate(tables):
            gains = table @ plays[1 - side]
            gains -= gains @ plays[side]
            regrets[side] = np.maximum(regrets[side] + gains, 0)
            hoped = np.maximum(regrets[side] + gains, 0)
            if (total := hoped.sum()) > 0:
                plays[side] = hoped / total
            totals[side] += number**2 * plays[side]
    return totals[0] / totals[0].sum(), totals[1] / totals[1].sum()
