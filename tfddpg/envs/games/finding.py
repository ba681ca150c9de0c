"""The games in progress in environments of either kind."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError
from tfddpg.core.positions import Games
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance, name_of
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.envs.games.python_games import PythonGames
from tfddpg.envs.tensor.env import GymView
from tfddpg.envs.tensor.game import GameView


def games_in(envs: Sequence[EnvInstance]) -> Callable[[], Games]:
    """A function that gives the games as they stand. The environments are stepped from Python."""
    views: list[Any] = [env.unwrapped for env in envs]
    if isinstance(views[0], VectorView):
        raise InputError(
            "A search needs copies of the games, and those inside this vector environment are out "
            "of reach. Pass a function that makes one environment, with num_envs."
        )
    if not isinstance(views[0], GameView | GymView):
        games = PythonGames(envs)
        return lambda: games
    from tfddpg.envs.games.tensor_games import TensorGames, TensorRules
    from tfddpg.envs.source import tensor_form
    from tfddpg.runtime.backend import tf

    if (form := tensor_form(envs[0])) is None:
        raise InputError(
            f"{name_of(envs[0])} is written in TensorFlow, and a search cannot follow it through "
            "wrappers. Take them off."
        )
    rules = TensorRules(form.env, form.repeat)

    def as_they_stand() -> Games:
        states = [getattr(view, "parallel", view).batch.arrays() for view in views]
        return TensorGames(rules, tf.nest.map_structure(lambda *x: np.concatenate(x), *states))

    return as_they_stand


def games_of(batch: Any) -> Callable[[], Games]:
    """The same for a `GymBatch` or a `TensorBatch`. Nothing is made until it is first called."""

    @cache
    def finder() -> Callable[[], Games]:
        if isinstance(batch, GymBatch):
            return games_in(batch.instances)
        from tfddpg.envs.games.tensor_games import TensorGames, TensorRules

        rules = TensorRules(batch.rules.env, batch.rules.repeat)
        return lambda: TensorGames(rules, batch.arrays())

    return lambda: finder()()
