"""The `game=` that a user hands to `predict`."""

from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.positions import Games
from tfddpg.core.records import Observations
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.games.finding import games_in
from tfddpg.envs.games.tensor_games import TensorGames, TensorRules, movers_views
from tfddpg.envs.source import EnvSource
from tfddpg.envs.tensor.game import TensorFlowGame
from tfddpg.runtime.backend import tf


def shown_games(game: Any, spec: EnvSpec, observations: Observations) -> tuple[Games, Observations]:
    """The games, and the observations in the seats of those whose turn it is."""
    seen = movers_views(observations).observation
    size = len(next(iter(seen.values())))
    given = list(game) if isinstance(game, list | tuple) else [game]
    if any(isinstance(each, str) or callable(each) for each in given):
        raise InputError(
            f"game should be the environment that is being played, but is {brief(game)}."
        )
    envs = [EnvSource(each).make({}, None) for each in given]
    if not envs or not all(spec.accepts(spec_of(env)) for env in envs):
        raise InputError(f"game should be an environment with {spec}, but is {brief(game)}.")
    games: Games
    if isinstance(game, TensorFlowGame):
        state = game.state_from(
            spec.solo.observation.join({n: tf.constant(x) for n, x in seen.items()})
        )
        if state is None:
            raise InputError(
                f"{type(game).__name__} has no state_from(observation). Write one, or pass the "
                "PettingZoo environment that is being played."
            )
        games = TensorGames(TensorRules(game), tf.nest.map_structure(np.asarray, state))
    elif len(envs) != size:
        raise InputError(f"game should be a list of {size} environments, one for each observation.")
    else:
        games = games_in(envs)()
    if not spec.turns or isinstance(games, TensorGames):
        return games, observations
    seats = np.zeros((size, len(spec.players)), bool)
    for row in range(size):
        view = games.real(row).view()  # type: ignore[attr-defined]
        seats[row, view.seat] = True
        if not all(np.array_equal(x[row], view.observation[name]) for name, x in seen.items()):
            raise InputError(
                "The observation is not what the player to move in game sees. Pass the environment "
                "as it stands, with the observation that its last() gives."
            )
    ((name, own),) = observations.views.items()

    def everywhere(x: Any) -> Any:
        return x[own.acting][:, None].repeat(len(spec.players), axis=1)

    leaves = {leaf: everywhere(x) for leaf, x in own.observation.items()}
    legal = None if own.legal is None else everywhere(own.legal)
    return games, Observations({name: own._replace(observation=leaves, acting=seats, legal=legal)})
