"""Small turn-based games in Python, each with something that real games have."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class Game(AECEnv):
    """A subclass has `begin`, `look`, `legal` and `move`, which gives the rewards at the end."""

    metadata = {"name": "Game"}  # noqa: RUF012
    players, size, options = 2, 1, 2

    def __init__(self):
        self.possible_agents = [f"p{seat}" for seat in range(self.players)]
        self.spaces = spaces.Box(0, 1, (self.size,)), spaces.Discrete(self.options)

    def observation_space(self, agent):
        return self.spaces[0]

    def action_space(self, agent):
        return self.spaces[1]

    def legal(self):
        return np.ones(self.options, bool)

    def _each(self, values):
        return dict(zip(self.agents, values, strict=True))

    def reset(self, seed=None, options=None):
        self.agents, self.seat = list(self.possible_agents), 0
        self.rng = np.random.default_rng(seed)
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.begin()
        self._hand_over()

    def _hand_over(self):
        self.agent_selection = self.agents[self.seat]
        self.infos = {agent: {"action_mask": self.legal()} for agent in self.agents}

    def observe(self, agent):
        return np.float32(self.look(self.possible_agents.index(agent)))

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        assert self.legal()[action]
        if (rewards := self.move(int(action))) is not None:
            self.rewards, self.terminations = self._each(rewards), dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self._hand_over()

    def won_by(self, seat):
        return [1.0 if each == seat else -1 / (self.players - 1) for each in range(self.players)]


class Pile(Game):
    """Take 1 or 2. Whoever takes the last wins, and leaving a pile in `again` earns a move."""

    size, first, again = 8, (4, 8), ()

    def begin(self):
        self.pile = int(self.rng.integers(*self.first))

    def look(self, seat):
        return np.arange(self.size) == self.pile

    def legal(self):
        return np.array([True, self.pile != 1])

    def move(self, action):
        self.pile -= action + 1
        mover, self.seat = self.seat, (self.seat + (self.pile not in self.again)) % self.players
        return None if self.pile else self.won_by(mover)


class Again(Pile):
    again = (3, 4)


class Three(Pile):
    players = 3


class Together(Pile):
    """Both are paid 1 if the last move takes two, and -1 if it takes one."""

    def move(self, action):
        return super().move(action) and [2.0 * action - 1] * 2


class Gamble(Game):
    """One move: 0 is a sure 0.2, and 1 wins only if a die shows 5 or 6, and else loses."""

    def begin(self):
        pass

    def look(self, seat):
        return [1]

    def move(self, action):
        gain = (1.0 if self.rng.integers(6) > 3 else -1.0) if action else 0.2
        return [gain, -gain]


class Secret(Game):
    """Each holds a card that the other cannot see, and the higher wins after a move each."""

    def begin(self):
        self.cards = self.rng.integers(2, size=2)

    def look(self, seat):
        return [self.cards[seat]]

    def move(self, action):
        self.seat = 1 - self.seat
        return None if self.seat else self.won_by(int(self.cards.argmax()))


class InARow(Game):
    """Four in a row on a board of 5x5."""

    side, length, size, options = 5, 4, 50, 25

    def begin(self):
        self.stones = np.zeros((2, self.side, self.side), bool)

    def look(self, seat):
        return self.stones[[seat, 1 - seat]].ravel()

    def legal(self):
        return ~self.stones.any(axis=0).ravel()

    def move(self, action):
        own, (row, column) = self.stones[self.seat], divmod(action, self.side)
        own[row, column] = True
        across = own[:, ::-1].diagonal(self.side - 1 - column - row)
        for line in (own[row], own[:, column], own.diagonal(column - row), across):
            if b"\1" * self.length in line.tobytes():
                return self.won_by(self.seat)
        self.seat = 1 - self.seat
        return [0.0, 0.0] if self.stones.sum() == self.options else None
