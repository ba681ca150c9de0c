"""The payoff table as a picture."""

import numpy as np

from tfddpg.league.pool import Pool

_LOSS, _EVEN, _WIN, _UNMET = (200, 60, 50), (255, 255, 255), (40, 100, 190), (150, 150, 150)
_WIDTH = 480


def heat_map(pool: Pool) -> np.ndarray:
    """[H, W, 3] uint8 win rates of the row against the column, in the order of `members`."""
    slots = list(pool.members.values())
    cells = np.ix_(slots, slots)
    rate, stops = pool.payoffs.win_rate[cells], np.array([_LOSS, _EVEN, _WIN])
    colours = np.stack([np.interp(rate, [0, 0.5, 1], channel) for channel in stops.T], axis=-1)
    colours[pool.payoffs.games[cells] == 0] = _UNMET
    side = max(2, _WIDTH // len(slots))
    picture: np.ndarray = colours.astype(np.uint8).repeat(side, 0).repeat(side, 1)
    picture[::side], picture[:, ::side] = 220, 220
    return picture
