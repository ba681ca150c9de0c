"""Summing up games against opponents, from the policy's point of view."""

from collections.abc import Iterable, Sequence

import numpy as np

from tfddpg.run.evaluate.matches import Game, Scoresheet
from tfddpg.run.evaluate.opponents import Opponents
from tfddpg.run.evaluate.results import Evaluation, Outcomes


def against(
    opponents: Opponents,
    players: Sequence[str],
    returns: np.ndarray,
    told: np.ndarray,
    lengths: list[int],
    sheets: Sequence[Scoresheet],
    by_returns: bool,
) -> Evaluation:
    """From each game's [N, P] returns, and the outcomes that it has `told`, or NaN.

    Args:
        by_returns: Whether a rating weighs each game by its stake.
    """
    sides, episodes = opponents.sides, np.arange(len(returns))
    side, whom = opponents.seating(episodes)
    result = sides.results(returns, told, side)

    def counted(names: Iterable[str], which: np.ndarray) -> Outcomes:
        signs = {"wins": 1, "draws": 0, "losses": -1}
        return {
            name: {key: int((result[which == place] == x).sum()) for key, x in signs.items()}
            for place, name in enumerate(names)
            if place in which
        }

    means = {
        name: float(returns[side == own, place].mean())
        for place, (name, own) in enumerate(zip(players, sides.of, strict=True))
        if own in side
    }
    own_returns = sides.means(returns)[episodes, side].tolist()
    outcomes = counted(sides.names, side), counted(opponents.players, whom)
    played = (each for sheet in sheets for each in zip(sheet.moves, sheet.digests, strict=True))
    games = [
        Game(list(opponents.players)[whom[n]], int(side[n]), int(result[n]), *each)
        for n, each in zip(episodes, played, strict=False)
    ]
    found = Evaluation(
        own_returns, lengths, means, *outcomes, games=games, openings=opponents.openings or 0
    )
    if len(sides.names) != 2:
        return found
    lead = sides.lead(returns, told) * (1 - 2 * side)
    theirs = float(sides.means(returns)[episodes, 1 - side].mean())
    found = found._replace(lead=float(lead.mean()), opponent_return=theirs)
    if not (by_returns and lead.any()):
        return found
    stakes = np.where(lead, abs(lead) / abs(lead[lead != 0]).mean(), 1.0)
    margins = {}
    for number, name in enumerate(opponents.players):
        own = stakes * (whom == number)
        margins[name] = float(own @ result), float(own.sum())
    games = [game._replace(stake=x) for game, x in zip(games, stakes.tolist(), strict=False)]
    return found._replace(margins=margins, games=games)
