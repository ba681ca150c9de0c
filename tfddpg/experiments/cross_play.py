"""`tfddpg.cross_play`: how well the agents of one run work with those of another."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import InputError, listed, require_whole
from tfddpg.core.limits import MAX_EPISODES
from tfddpg.core.paths import from_here
from tfddpg.envs.adapters.instance import name_of, spec_of
from tfddpg.envs.source import EnvLike
from tfddpg.run.evaluate.evaluator import Evaluator
from tfddpg.run.evaluate.opponents import OpponentContext, distinct_names, named_player, runs_among
from tfddpg.run.evaluate.partners import partner_seats, together
from tfddpg.run.evaluate.stored import StoredPolicy


class CrossPlay(NamedTuple):
    """Every player with every other, on the same episodes."""

    env: str
    players: list[str]
    partner_agents: list[str]  # those that a column's player acts for; a row's has the rest
    returns: np.ndarray  # [players, players]: the mean over agents and episodes

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The matrix as a table, in which a column has the number of its player."""
        return [
            {"player": f"{row}: {name}"} | {f"with {n}": x for n, x in enumerate(own.tolist(), 1)}
            for row, (name, own) in enumerate(zip(self.players, self.returns, strict=True), 1)
        ]


@from_here()
def cross_play(
    players: Sequence[str | os.PathLike[str]],
    env: EnvLike | None = None,
    *,
    episodes: int = 100,
    partner_agents: str | Sequence[str] | None = None,
    seed: int = 0,
    models: Mapping[str, Any] | None = None,
) -> CrossPlay:
    """Let each pair of players share a team's agents between them.

    Args:
        players: At least one run, and any that `evaluate` takes as a partner, such as `random`.
        env: By default that of the first run among the players, if it is an id.
        partner_agents: Those that the second of a pair acts for. By default the later half.
        models: Parts of your own that the runs need.
    """
    names = distinct_names(players)
    require_whole("episodes", episodes, 1, MAX_EPISODES)
    require_whole("seed", seed, 0)
    runs = runs_among(names)
    if len(names) < 2 or not runs:
        raise InputError(
            f"Cross-play needs a run and at least one more player, but got {listed(names)}."
        )
    with ExitStack() as stack:
        stored = StoredPolicy(runs[0], "last", {}, models=models)
        spec = spec_of(made := stored.open_env(env, "report", stack))
        seats = partner_seats(spec, partner_agents, name_of(made))
        context = OpponentContext(made, stored.config.team_of(spec), seed, models=stored.models)
        each = [named_player(name, context._replace(stream=n)) for n, name in enumerate(names)]
        judge = Evaluator([made], episodes, seed, stored.config.eval_max_steps, "test")
        returns = np.zeros((len(names), len(names)))
        for row, column in np.ndindex(returns.shape):
            team = each[row] if row == column else together(spec, each[row], each[column], seats)
            result = judge.play(team)
            assert result
            returns[row, column] = result.mean_return
    return CrossPlay(name_of(made), names, np.array(spec.players)[seats].tolist(), returns)
