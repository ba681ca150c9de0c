"""What a player is, and one that acts at random."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import numpy as np

from tfddpg.core.positions import Games
from tfddpg.core.records import Actions, Observations
from tfddpg.core.seeding import generator
from tfddpg.core.spec import EnvSpec
from tfddpg.ops.actions import BoxActions, Choices


class Turn(NamedTuple):
    """One step of a batch of evaluation episodes."""

    observations: Observations
    episodes: np.ndarray  # [B] their numbers
    tick: int  # 0 as they begin
    wanted: np.ndarray  # [B, P] whose actions will be used
    games: Callable[[], Games] | None = None  # for players that look ahead

    @classmethod
    def alone(
        cls, observations: Observations, tick: int, *, players: int = 1, episode: int = 0
    ) -> Self:
        """A step of a single environment, in which every player's action is wanted."""
        return cls(observations, np.array([episode]), tick, np.ones((1, players), bool))


class Player(Protocol):
    """It gives actions for all players, of which only the wanted ones need to make sense."""

    def __call__(self, turn: Turn) -> Actions:
        """The actions."""


def random_player(spec: EnvSpec, seed: int) -> Player:
    """Uniform over legal options and within bounds, or over [-1, 1] where there are none."""
    codecs = {g.name: (BoxActions(g.action), Choices(g.action)) for g in spec.groups}

    def play(turn: Turn) -> Actions:
        actions = {}
        for group in spec.groups:
            (boxes, choices), view = codecs[group.name], turn.observations.views[group.name]
            shape = turn.episodes[-1] + 1, len(group.players), boxes.size + choices.size
            drawn = generator(seed, f"opponent/{group.name}", turn.tick).uniform(-1, 1, shape)
            rows = drawn[turn.episodes].reshape(-1, shape[2])
            leaves = boxes.to_env(rows[:, : boxes.size]) if boxes.size else {}
            if choices.size:
                legal = True if view.legal is None else view.legal.reshape(-1, choices.size)
                leaves |= choices.to_env(choices.table(rows[:, boxes.size :], legal).argmax(-1))
            actions[group.name] = {
                n: x.reshape(-1, shape[1], *x.shape[2:]) for n, x in leaves.items()
            }
        return actions

    return play
