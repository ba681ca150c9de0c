"""What an evaluation has found."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tfddpg.core.config import AlgorithmConfig
from tfddpg.ops.student import interval_of_mean
from tfddpg.run.evaluate.matches import Game


class Measure(NamedTuple):
    """A key of `info`, or another count. With several agents, it is their mean.

    Attributes:
        totals: Each episode's.
        peak: The highest value at any one step.
    """

    totals: list[float]
    peak: float

    @property
    def mean(self) -> float:
        """The mean total."""
        return float(np.mean(self.totals))

    @property
    def worst(self) -> float:
        """The highest total."""
        return max(self.totals)

    @property
    def share(self) -> float:
        """The share of the episodes whose total is not 0."""
        return float(np.mean(np.not_equal(self.totals, 0)))


#: The `wins`, `draws` and `losses` under each of several names.
Outcomes = dict[str, dict[str, int]]


class Evaluation(NamedTuple):
    """The return and length of each episode. With several agents, a return is their mean.

    Attributes:
        agent_returns: Each agent's mean return, by name. Empty for a single agent.
        outcomes: Against opponents, the policy's on each side. All returns are then its own.
        by_opponent: The same against each of them.
        exploitability: That of a league's policies by name, in a game where it is known.
        successes: Each episode's last `is_success`, if any episode had one.
        games: Against opponents, each of them.
        openings: The random moves with which those began.
        measures: By key of `info`, those that came. `shielded` counts overruled actions.
        margins: By opponent, wins less losses, and all games, where each counts by its stake.
        lead: In a game of two sides, how far the policy is ahead on average.
        opponent_return: In a game of two sides, the mean return of the other side.
    """

    returns: list[float]
    lengths: list[int]
    agent_returns: dict[str, float]
    outcomes: Outcomes | None = None
    by_opponent: Outcomes | None = None
    exploitability: dict[str, float] | None = None
    successes: list[float] | None = None
    games: list[Game] | None = None
    openings: int = 0
    measures: dict[str, Measure] = {}  # noqa: RUF012
    margins: dict[str, tuple[float, float]] | None = None
    lead: float = 0.0
    opponent_return: float | None = None

    @property
    def distinct_games(self) -> int | None:
        """How many of the games were no repeat of another, with the same opponent and side."""
        return (self.games and len({(g.opponent, g.side, g.digest) for g in self.games})) or None

    @property
    def success_rate(self) -> float | None:
        """The share of the episodes that were a success, in a task that says so."""
        return None if self.successes is None else float(np.mean(self.successes))

    @property
    def mean_length(self) -> float:
        """The mean number of steps."""
        return float(np.mean(self.lengths))

    @property
    def mean_return(self) -> float:
        """The mean over episodes."""
        return float(np.mean(self.returns))

    @property
    def std_return(self) -> float:
        """The standard deviation over episodes."""
        return float(np.std(self.returns))

    @property
    def rating(self) -> float:
        """The mean Elo lead over the opponents. One drawn game is added to keep each finite."""
        odds = []
        for name, games in (self.by_opponent or {}).items():
            counted = games["wins"] - games["losses"], sum(games.values())
            margin, count = self.margins[name] if self.margins else counted
            odds.append((count + margin + 1) / (count - margin + 1))
        return float(400 * np.mean(np.log10(odds or [1])))

    def broken(self, limits: Mapping[str, float]) -> list[str]:
        """The keys whose mean total is above its limit."""
        return [key for key, limit in limits.items() if self.measures[key].mean > limit]

    def score(self, config: AlgorithmConfig) -> float:
        """What picks the best policy: the higher, the better."""
        if config.scored_by == "exploitability" and self.exploitability:
            return -next(iter(self.exploitability.values()))
        if config.scored_by == "return":
            return self.mean_return
        return self.rating if config.scored_by == "rating" else self.lead


class Comparison(NamedTuple):
    """A policy against a baseline, on the same episodes.

    Attributes:
        name, baseline: The baseline's name, and its own results.
        lead: The mean of the differences in return, episode by episode.
        interval: Student's 95% interval for that. None for a single episode.
        share_won: The share of the episodes in which the policy earned more. A tie counts half.
    """

    name: str
    baseline: Evaluation
    lead: float
    interval: tuple[float, float] | None
    share_won: float

    @classmethod
    def of(cls, own: Evaluation, name: str, baseline: Evaluation) -> "Comparison":
        """Pair the two."""
        leads = np.subtract(own.returns, baseline.returns)
        ends = interval_of_mean(leads) if len(leads) > 1 else None
        interval = ends and (float(ends[0]), float(ends[1]))
        won = float(np.mean(np.sign(leads) + 1) / 2)
        return cls(name, baseline, float(leads.mean()), interval, won)
