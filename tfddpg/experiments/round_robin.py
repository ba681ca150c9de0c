"""`tfddpg.round_robin`: every player against every other, and the ratings that follow."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, listed, require_whole
from tfddpg.core.limits import MAX_EPISODES
from tfddpg.core.paths import from_here
from tfddpg.envs.adapters.instance import name_of, spec_of
from tfddpg.envs.source import EnvLike
from tfddpg.envs.task import Task
from tfddpg.league.payoffs import ELO, bradley_terry
from tfddpg.run.evaluate.evaluator import Evaluator
from tfddpg.run.evaluate.matches import Game
from tfddpg.run.evaluate.opponents import (
    OpponentContext,
    Opponents,
    distinct_names,
    enough_openings,
    named_player,
    runs_among,
)
from tfddpg.run.evaluate.stored import StoredPolicy

Row = dict[str, Any]
_RESAMPLES = 500


class Standings(NamedTuple):
    """What a round robin has shown. The best player comes first."""

    env: str
    openings: int  # the random moves with which each game began
    ratings: list[Row]  # each player's Elo rating, with its 95% interval, and its results
    matches: list[Row]  # each pair's results, from the point of view of the first


def _distinct(games: Sequence[Game]) -> np.ndarray:
    """[openings, 2] the points and the games of each, of which a repeat counts for nothing."""
    table, met = np.zeros((len(games) // 2, 2)), set()
    for number, game in enumerate(games):
        if (game.side, game.digest) not in met:
            met.add((game.side, game.digest))
            table[number // 2] += game.stake * (game.result + 1) / 2, game.stake
    return table[table[:, 1] > 0]


def ratings(count: int, matches: Mapping[tuple[int, int], np.ndarray], seed: int) -> np.ndarray:
    """[3, count] Elo ratings with a mean of 0, and the ends of their intervals.

    Each match has a row of points and games for each opening, and gets one drawn game more. The
    intervals draw a new weight for each row (Rubin 1981). A lost and a won half game are among
    those rows, so that a clean sweep leaves some doubt too.
    """

    def fit(rng: np.random.Generator | None) -> np.ndarray:
        games, points = np.zeros((2, count, count))
        for (first, second), table in matches.items():
            rows, shapes = np.r_[table, [[0, 1], [1, 1]]], np.r_[np.ones(len(table)), 0.5, 0.5]
            won, played = (rng.gamma(shapes) if rng else shapes) @ rows
            games[first, second] = games[second, first] = played
            points[first, second], points[second, first] = won, played - won
        strength = ELO * bradley_terry(games, points, prior=1e-4)
        return np.asarray(strength - strength.mean())

    rng = np.random.default_rng(seed)
    ends = np.percentile([fit(rng) for _ in range(_RESAMPLES)], [2.5, 97.5], axis=0)
    return np.vstack([fit(None), ends])


def _counted(results: Sequence[int]) -> dict[str, int]:
    return {"wins": results.count(1), "draws": results.count(0), "losses": results.count(-1)}


def _table(names: Sequence[str], played: dict[tuple[int, int], list[Game]], seed: int) -> Any:
    tables = {pair: _distinct(games) for pair, games in played.items()}
    results: list[list[int]] = [[] for _ in names]
    matches = []
    for (first, second), games in played.items():
        results[first] += (own := [game.result for game in games])
        results[second] += [-result for result in own]
        who = {"player": names[first], "opponent": names[second]}
        distinct = len({(game.side, game.digest) for game in games})
        matches.append(who | _counted(own) | {"distinct games": distinct})
    rated = [
        {"player": name, "rating": round(mid), "from": round(low), "to": round(high)}
        | _counted(own)
        for name, (mid, low, high), own in zip(
            names, ratings(len(names), tables, seed).T.tolist(), results, strict=True
        )
    ]
    return sorted(rated, key=lambda row: -row["rating"]), matches


@from_here()
def round_robin(
    players: Sequence[str | os.PathLike[str]],
    env: EnvLike | None = None,
    *,
    games: int = 100,
    openings: int | None = None,
    seed: int = 0,
    models: Mapping[str, Any] | None = None,
) -> Standings:
    """Let each pair play so many games, in which each opening is played from both sides.

    Args:
        players: Any that `evaluate` takes as an opponent, such as `RUN@best` or `minimax:2`.
        env: The game. By default that of the first run among the players, if it is an id.
        openings: The random moves with which a turn-based game begins. By default, just enough for
            the games to differ.
        models: Parts of your own that the runs need.
    """
    names = distinct_names(players)
    require_whole("games", games, 2, MAX_EPISODES)
    require_whole("seed", seed, 0)
    if len(names) < 2 or games % 2:
        raise InputError(
            "A round robin needs at least two players and an even number of games, but got "
            f"{listed(names)} and {games}."
        )
    runs = runs_among(names)
    with ExitStack() as stack:
        if runs:
            stored = StoredPolicy(runs[0], "last", {}, models=models)
            made, config = stored.open_env(env, "report", stack), stored.config
        elif env is None:
            raise InputError("None of the players is a run, so name the game with --env.")
        else:
            config = AlgorithmConfig()
            made = Task(env, stack).make(config)
        spec = spec_of(made)
        context = OpponentContext(
            made, config.team_of(spec), seed, models=stored.models if runs else {}
        )
        seated = {
            n: named_player(n, context._replace(stream=place)) for place, n in enumerate(names)
        }
        openings = enough_openings(spec, games) if openings is None else openings
        played = {}
        for first, second in combinations(range(len(names)), 2):
            other = Opponents({names[second]: seated[names[second]]}, context, openings)
            other.sides.require_two("A round robin", name_of(made))
            rules: dict[str, Any] = {"opponents": other, "by_returns": config.rates_by_stakes}
            match = Evaluator([made], games, seed, config.eval_max_steps, "test", **rules)
            result = match.play(seated[names[first]])
            assert result and result.games
            played[first, second] = result.games
    return Standings(name_of(made), openings, *_table(names, played, seed))
