"""Breakthrough on a board of 5x5, in plain Python."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

SIDE = 5


class Breakthrough(AECEnv):
    """A piece steps forwards, straight or aslant, and takes only aslant. The far row wins.

    Each player sees itself at the top. A move is 3 times the piece's cell, plus 0, 1 or 2 for left,
    straight or right. Whoever cannot move has lost.
    """

    metadata = {"name": "Breakthrough"}  # noqa: RUF012
    possible_agents = ("white", "black")

    def __init__(self) -> None:
        self.seen = spaces.Box(0, 1, (SIDE, SIDE, 2), np.int8)
        self.moves = spaces.Discrete(3 * (SIDE - 1) * SIDE)

    def observation_space(self, agent: str) -> spaces.Box:
        return self.seen

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.moves

    def reset(self, seed: int | None = None, options: dict | None = None) -> None:
        self.board = np.zeros(self.seen.shape, np.int8)  # as the player to move sees it
        self.board[:2, :, 0] = self.board[-2:, :, 1] = 1
        self.agents = list(self.possible_agents)
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self._hand_to("white")

    def _hand_to(self, agent: str) -> bool:
        own, legal = self.board[..., 0], np.zeros((SIDE - 1, SIDE, 3), np.int8)
        legal[:, 1:, 0] = own[:-1, 1:] > own[1:, :-1]
        legal[:, :, 1] = own[:-1] > self.board[1:].any(axis=2)
        legal[:, :-1, 2] = own[:-1, :-1] > own[1:, 1:]
        self.agent_selection = agent
        self.infos = {each: {} for each in self.agents} | {agent: {"action_mask": legal.ravel()}}
        return bool(legal.any())

    def observe(self, agent: str) -> np.ndarray:
        return (self.board if agent == self.agent_selection else self.board[::-1, :, ::-1]).copy()

    def step(self, action: int | None) -> None:
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
            return
        row, column, way = np.unravel_index(action, (SIDE - 1, SIDE, 3))
        self.board[row, column, 0] = 0
        self.board[row + 1, column + way - 1] = 1, 0
        self.board = self.board[::-1, :, ::-1].copy()
        if not self._hand_to("black" if mover == "white" else "white") or row + 2 == SIDE:
            self.rewards = {each: 1 if each == mover else -1 for each in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()

    def symmetries(self) -> list[tuple]:
        moves = np.arange(self.moves.n).reshape(SIDE - 1, SIDE, 3)
        return [(np.fliplr, moves[:, ::-1, ::-1].ravel())]
