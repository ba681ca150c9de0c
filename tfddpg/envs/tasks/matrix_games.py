"""Zero-sum games of one simultaneous move."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.envs.tasks.solved import SolvedGame
from tfddpg.envs.tensor.team import TensorFlowTeam, ZooView
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf

Table = Sequence[Sequence[float]]
#: Rock over scissors pays double, so the equilibrium is rock 1/4, paper 1/2 and scissors 1/4.
ROCK_PAPER_SCISSORS = (0, -1, 2), (1, 0, -1), (-2, 1, 0)
MATCHING_PENNIES = (1, -1), (-1, 1)


class MatrixGame(TensorFlowTeam, SolvedGame):
    """`row` earns `payoffs[its action][the other's]`, and `column` pays it. Both see a constant."""

    possible_agents = "row", "column"

    def __init__(self, payoffs: Table, name: str | None = None) -> None:
        self.name, self._payoffs = name, np.array(payoffs, np.float32)
        shape = self._payoffs.shape
        if len(shape) != 2 or shape[0] != shape[1] or not np.isfinite(self._payoffs).all():
            raise ValueError("payoffs must be a square table of finite numbers")
        self.observation_space = gym.spaces.Box(0, 1, (1,))
        self.action_space = gym.spaces.Discrete(shape[0])

    def reset(self, key: Key) -> tf.Tensor:
        return tf.ones([key.size, 2, 1])

    def step(self, state: tf.Tensor, action: tf.Tensor, key: Key) -> tuple[Any, ...]:
        paid = tf.gather_nd(self._payoffs, action)
        return state, tf.stack([paid, -paid], axis=1), tf.ones([key.size], tf.bool)

    def situations(self) -> np.ndarray:
        return np.ones((1, 1), np.float32)

    def pure_strategies(self, seat: int) -> np.ndarray:
        return np.eye(len(self._payoffs))[:, None]

    def values(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        values: np.ndarray = first[:, 0] @ self._payoffs @ second[:, 0].T
        return values


def rock_paper_scissors(
    payoffs: Table = ROCK_PAPER_SCISSORS, render_mode: str | None = None
) -> ZooView:
    """The entry point of RockPaperScissors-v0."""
    return MatrixGame(payoffs, "RockPaperScissors-v0").to_pettingzoo(render_mode)


def matching_pennies(payoffs: Table = MATCHING_PENNIES, render_mode: str | None = None) -> ZooView:
    """The entry point of MatchingPennies-v0."""
    return MatrixGame(payoffs, "MatchingPennies-v0").to_pettingzoo(render_mode)
