"""Kuhn poker (Kuhn 1950): three cards, an ante of 1, and one bet of 1."""

from itertools import permutations, product
from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.envs.tasks.solved import SolvedGame
from tfddpg.envs.tensor.game import GameView, TensorFlowGame
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf

State = dict[str, tf.Tensor]  # the [B] number of the `deal`, and that of the `history`

#: Those at which someone is to move, and then those that end the game. p is a pass and b a bet.
HISTORIES = "", "p", "b", "pb", "pp", "bp", "bb", "pbp", "pbb"
OPEN = 4
_DEALS = np.array(list(permutations(range(3), 2)))
_NEXT = np.array([[HISTORIES.index(h + a) for a in "pb"] for h in HISTORIES[:OPEN]], np.int64)
_HIGHER = np.sign(_DEALS[:, :1] - _DEALS[:, 1:])
#: [deals, histories] what the first player wins: by the cards, or because someone folded.
_WINNINGS = _HIGHER * np.array([0, 0, 0, 0, 1, 0, 2, 0, 2]) + np.array([0, 0, 0, 0, 0, 1, 0, -1, 0])


class KuhnPoker(TensorFlowGame, SolvedGame):
    """A player sees its card and the history as one of 12 flags, numbered `4 * card + history`.

    Action 0 passes or folds, and 1 bets or calls.
    """

    name, possible_agents = "KuhnPoker-v0", ("player_0", "player_1")

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(0, 1, (3 * OPEN,))
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, key: Key) -> State:
        return {"deal": key.integers((), 0, len(_DEALS)), "history": tf.zeros([key.size], tf.int64)}

    def mover(self, state: State) -> tf.Tensor:
        return tf.gather([len(history) % 2 for history in HISTORIES], state["history"])

    def observe(self, state: State) -> tf.Tensor:
        history = state["history"][:, None]
        situation = OPEN * tf.gather(_DEALS, state["deal"]) + history
        return tf.one_hot(tf.where(history < OPEN, situation, -1), 3 * OPEN)

    def step(self, state: State, action: tf.Tensor, key: Key) -> tuple[Any, ...]:
        move = tf.gather(action, self.mover(state), batch_dims=1)
        history = tf.gather_nd(_NEXT, tf.stack([state["history"], move], axis=1))
        won = tf.gather_nd(_WINNINGS, tf.stack([state["deal"], history], axis=1))
        return state | {"history": history}, tf.stack([won, -won], axis=1), history >= OPEN

    def situations(self) -> np.ndarray:
        return np.eye(3 * OPEN, dtype=np.float32)

    def pure_strategies(self, seat: int) -> np.ndarray:
        own = [s for s in range(3 * OPEN) if len(HISTORIES[s % OPEN]) % 2 == seat]
        moves = np.zeros((2 ** len(own), 3 * OPEN), np.int64)
        moves[:, own] = list(product(range(2), repeat=len(own)))
        strategies: np.ndarray = np.eye(2)[moves]
        return strategies

    def values(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        reach = [np.ones((len(own), *_WINNINGS.shape)) for own in (first, second)]
        for place, history in enumerate(HISTORIES):
            for turn, move in enumerate(history):
                seat = turn % 2
                situation = OPEN * _DEALS[:, seat] + HISTORIES.index(history[:turn])
                reach[seat][..., place] *= (first, second)[seat][:, situation, "pb".index(move)]
        values: np.ndarray = np.einsum("ndh,mdh,dh->nm", *reach, _WINNINGS) / len(_DEALS)
        return values


def env(render_mode: str | None = None) -> GameView:
    """The entry point of KuhnPoker-v0."""
    return KuhnPoker().to_pettingzoo(render_mode)
