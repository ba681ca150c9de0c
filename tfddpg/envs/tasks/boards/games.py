"""Tic-tac-toe and Connect Four in TensorFlow, by the rules of PettingZoo's."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfddpg.envs.canvas import BLUE, LIGHT, ORANGE, Canvas
from tfddpg.envs.tasks.boards.rules import CONNECT_FOUR, TIC_TAC_TOE, Board
from tfddpg.envs.tensor.game import GameView, TensorFlowGame
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf

State = dict[str, tf.Tensor]  # `stones` is [B, 2, cells]: 1 where that player has one


class InARow(TensorFlowGame):
    """A win pays 1 and a loss -1. Each player sees its own stones first."""

    render_fps = 2

    def __init__(self, board: Board) -> None:
        self._board, self._lines = board, board.lines().T.astype(np.float32)
        self.observation_space = gym.spaces.Dict(
            {
                "observation": gym.spaces.Box(0, 1, (board.rows, board.columns, 2), np.int8),
                "action_mask": gym.spaces.Box(0, 1, (board.actions,), np.int8),
            }
        )
        self.action_space = gym.spaces.Discrete(board.actions)

    def reset(self, key: Key) -> State:
        return {"stones": tf.zeros([key.size, 2, self._board.cells])}

    def mover(self, state: State) -> tf.Tensor:
        return tf.cast(tf.reduce_sum(state["stones"], axis=[1, 2]), tf.int32) % 2

    def free(self, state: State) -> tf.Tensor:
        """[B, A] which moves are open. Where stones fall, those are the cells of the top row."""
        return tf.reduce_sum(state["stones"], axis=1)[:, : self._board.actions] < 1

    def observe(self, state: State) -> dict[str, tf.Tensor]:
        stones, board = state["stones"], self._board
        planes = tf.stack([stones, stones[:, ::-1]], axis=-1)
        turn = tf.one_hot(self.mover(state), 2)[..., None]
        return {
            "observation": tf.reshape(planes, [-1, 2, board.rows, board.columns, 2]),
            "action_mask": turn * tf.cast(self.free(state), tf.float32)[:, None],
        }

    def state_from(self, observation: dict[str, tf.Tensor]) -> State:
        planes = tf.cast(observation["observation"], tf.float32)
        stones = tf.transpose(tf.reshape(planes, [-1, self._board.cells, 2]), [0, 2, 1])
        second = self.mover({"stones": stones})[:, None, None] > 0
        return {"stones": tf.where(second, stones[:, ::-1], stones)}

    def step(self, state: State, action: tf.Tensor, key: Key) -> tuple[Any, ...]:
        board, mover = self._board, self.mover(state)
        cell = tf.cast(tf.gather(action, mover, batch_dims=1), tf.int32)
        if board.falls:
            grid = tf.reshape(state["stones"], [-1, 2 * board.rows, board.columns])
            height = tf.gather(tf.reduce_sum(grid, axis=1), cell, batch_dims=1)
            cell += (board.rows - 1 - tf.cast(height, tf.int32)) * board.columns
        turn = tf.one_hot(mover, 2)
        stones = state["stones"] + turn[..., None] * tf.one_hot(cell, board.cells)[:, None]
        own = tf.reduce_sum(stones * turn[..., None], axis=1)
        won = tf.reduce_max(tf.matmul(own, self._lines), axis=1) >= board.length
        full = tf.reduce_sum(stones, axis=[1, 2]) >= board.cells
        return {"stones": stones}, tf.where(won[:, None], 2 * turn - 1, 0.0), won | full

    def render(self, state: dict[str, np.ndarray]) -> np.ndarray:
        rows, columns = self._board.rows, self._board.columns
        canvas = Canvas((0, 0), (columns, rows), (64 * columns, 64 * rows))
        for cell, (first, second) in enumerate(state["stones"].T):
            centre = cell % columns + 0.5, rows - cell // columns - 0.5
            canvas.disc(centre, 0.42, BLUE if first else ORANGE if second else LIGHT)
        return canvas.pixels


class TicTacToe(InARow):
    """PettingZoo's tictactoe_v3."""

    name, possible_agents = "TFTicTacToe-v0", ("player_1", "player_2")

    def __init__(self) -> None:
        super().__init__(TIC_TAC_TOE)


class ConnectFour(InARow):
    """PettingZoo's connect_four_v3."""

    name, possible_agents = "TFConnectFour-v0", ("player_0", "player_1")

    def __init__(self) -> None:
        super().__init__(CONNECT_FOUR)


#: By the name of their board.
BUILT_IN = {TIC_TAC_TOE.name: TicTacToe, CONNECT_FOUR.name: ConnectFour}


def tic_tac_toe(render_mode: str | None = None) -> GameView:
    """The entry point of TFTicTacToe-v0."""
    return TicTacToe().to_pettingzoo(render_mode)


def connect_four(render_mode: str | None = None) -> GameView:
    """The entry point of TFConnectFour-v0."""
    return ConnectFour().to_pettingzoo(render_mode)
