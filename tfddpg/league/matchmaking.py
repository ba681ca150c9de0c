"""How likely each pair of members is to meet."""

import numpy as np

from tfddpg.league.config import LeagueConfig
from tfddpg.league.pool import MIXTURE, Pool


def pfsp(win_rate: np.ndarray, power: float) -> np.ndarray:
    """[..., N] chances in proportion to `(1 - win_rate) ** power` (Vinyals et al. 2019)."""
    hardness = 1 - win_rate
    weights = (hardness / hardness.max(axis=-1, keepdims=True)) ** power
    chances: np.ndarray = weights / weights.sum(axis=-1, keepdims=True)
    return chances


def among_learners(pool: Pool) -> np.ndarray:
    """[slots, slots] odds with which only learners meet."""
    odds = np.zeros((pool.slots, pool.slots))
    odds[: pool.learners, : pool.learners] = pool.learners**-2
    return odds


def training_odds(pool: Pool, config: LeagueConfig, symmetric: bool) -> np.ndarray:
    """[slots, slots] the chance that a game has the row on side 0 and the column on side 1."""
    odds, snapshots, learners = among_learners(pool), list(pool.taken), pool.learners
    if not snapshots:
        return odds
    odds *= config.self_play_share
    rate = pool.payoffs.win_rate
    nash = pool.weights(MIXTURE) if config.matchmaking == "nash" else None
    for side, (own, wins) in enumerate(((odds, rate), (odds.T, 1 - rate.T))):
        power = config.pfsp_power if config.matchmaking == "pfsp" else 0.0
        chances = (
            pfsp(wins[:learners, snapshots], power) if nash is None else nash[1 - side, snapshots]
        )
        own[:learners, snapshots] = chances * (1 - config.self_play_share) / (2 * learners)
    cells = np.ix_(snapshots, snapshots)
    wanted = (1 + pool.payoffs.games[cells]) ** -2.0  # the pairs that are least known
    if symmetric:
        np.fill_diagonal(wanted, 0)
    if wanted.any():
        odds *= 1 - config.rating_share
        odds[cells] = config.rating_share * wanted / wanted.sum()
    return odds
