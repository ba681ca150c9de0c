"""A game of your own, in plain Python: dots and boxes, where closing a box earns another move.

tfddpg train alphazero --env examples/dots_and_boxes.py:DotsAndBoxes --minutes 5 --dir runs/boxes
tfddpg play runs/boxes --env examples/dots_and_boxes.py:DotsAndBoxes
"""

from functools import partial

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class DotsAndBoxes(AECEnv):
    """Whoever closes more boxes wins.

    The paper is a grid in which dots, lines and boxes alternate. A player sees it as three planes:
    the lines that are drawn, its own boxes, and the other's.
    """

    metadata = {"name": "DotsAndBoxes", "render_modes": ["ansi"]}  # noqa: RUF012
    possible_agents = ("first", "second")

    def __init__(self, size=3, render_mode=None):
        self.side, self.render_mode = 2 * size + 1, render_mode
        self.seen = spaces.Box(0, 1, (self.side, self.side, 3), np.int8)
        self.moves = spaces.Discrete(self.side**2 // 2)  # every other cell of the grid is a line

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.moves

    def reset(self, seed=None, options=None):
        self.paper = np.zeros(self.seen.shape, np.int8)
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.hand_to(0)

    def hand_to(self, seat):
        self.seat, self.agent_selection = seat, self.possible_agents[seat]
        mask = 1 - self.paper[..., 0].ravel()[1::2]
        self.infos = {agent: {"action_mask": mask} for agent in self.agents}

    def observe(self, agent):
        return self.paper[..., [0, 1, 2] if agent == "first" else [0, 2, 1]]

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        lines, closed = self.paper[..., 0], False
        row, column = divmod(2 * action + 1, self.side)
        lines[row, column] = 1
        for way in (-1, 1):
            y, x = (row, column + way) if row % 2 else (row + way, column)
            inside = 0 < x < self.side and 0 < y < self.side
            if inside and lines[y - 1, x] & lines[y + 1, x] & lines[y, x - 1] & lines[y, x + 1]:
                self.paper[y, x, 1 + self.seat] = closed = True
        if closed and lines.sum() == self.moves.n:
            lead = int(np.sign(self.paper[..., 1].sum() - self.paper[..., 2].sum()))
            self.rewards = {"first": lead, "second": -lead}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self.hand_to(self.seat if closed else 1 - self.seat)

    # The rest is optional: symmetries for learning, and names and a picture for `tfddpg play`.

    def symmetries(self):
        def turn(board, quarters, flip):
            return np.rot90(np.fliplr(board) if flip else board, quarters)

        cells = np.arange(self.side**2).reshape(self.side, self.side)
        turns = [partial(turn, quarters=n // 2, flip=n % 2) for n in range(1, 8)]
        return [(each, np.argsort(each(cells), axis=None)[1::2] // 2) for each in turns]

    def move_name(self, action):
        row, column = divmod(2 * action + 1, self.side)
        return f"{chr(ord('a') + column)}{row + 1}"

    def render(self):
        def mark(y, x):
            line, first, second = self.paper[y, x]
            if (y + x) % 2:
                return "-|"[y % 2] if line else " "
            return "1" if first else "2" if second else "+ "[y % 2]

        places = range(self.side)
        rows = [f"{y + 1:2} " + " ".join(mark(y, x) for x in places) for y in places]
        return "\n".join(["   " + " ".join(chr(ord("a") + x) for x in places), *rows])
