"""Tiny PettingZoo environments whose values are known, and some that misbehave on purpose."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from tfddpg.testing.probes import Side  # noqa: F401


class Blind(ParallelEnv):
    """Agents that see nothing, unless a subclass says so. Actions are a Box or its two ends."""

    def __init__(self, discrete=False, names="ab"):
        self.possible_agents, self.discrete = list(names), discrete
        self.spaces = (
            spaces.Box(-9, 9, (1,)),
            spaces.Discrete(2) if discrete else spaces.Box(-1, 1, (1,)),
        )

    def observation_space(self, agent):
        return self.spaces[0]

    def action_space(self, agent):
        return self.spaces[1]

    def playing(self):
        return list(self.possible_agents)

    def see(self, agent):
        return 0.0

    def look(self, agents):
        return {agent: np.float32([self.see(agent)]) for agent in agents}

    def reset(self, seed=None, options=None):
        self.t, self.rng = 0, np.random.default_rng(seed)
        self.agents = self.playing()
        return self.look(self.agents), {agent: {} for agent in self.agents}

    def end(self, rewards):
        agents, self.agents = self.agents, []
        flags = dict.fromkeys(agents, True), dict.fromkeys(agents, False)
        return self.look(agents), rewards, *flags, {agent: {} for agent in agents}

    def push(self, action):
        return 2.0 * action - 1 if self.discrete else float(action[0])


class Selfish(Blind):
    """One step. `a` earns its push and `b` minus its own, and each also 3 times the other's loss.

    Each can only help itself by pushing its own way, to 1 and -1, and so gets 1 - 3 = -2, plus 10
    for `b`. A reward that reached the other agent, or their sum, would turn both the other way.
    """

    def step(self, actions):
        a, b = self.push(actions["a"]), -self.push(actions["b"])
        return self.end({"a": a - 3 * b, "b": b - 3 * a + 10})


class Secret(Blind):
    """One step, which pays everyone a number that only `teller`, an agent or the state, shows."""

    def __init__(self, teller="b"):
        super().__init__()
        self.teller = teller

    def playing(self):
        self.secret = self.rng.choice([-1.0, 1.0])
        return ["a", "b"]

    def see(self, agent):
        return self.secret * (agent == self.teller)

    def state(self):
        if self.teller != "state":
            raise NotImplementedError
        return np.float32([self.secret])

    def step(self, actions):
        return self.end(dict.fromkeys("ab", self.secret))


class Shifts(Blind):
    """Four steps that each pay 1. `a` dies in step 2, `b` is cut off in step 3, and `c` joins
    after step 1 and stays to the end. Agents see the time, and drop out of all dicts once gone.
    """

    def __init__(self, discrete=False, fault=None):
        super().__init__(discrete, "abc")
        self.fault, self.asked = fault, []

    def playing(self):
        return ["ab", "abc", "bc", "c", ""][self.t]

    def see(self, agent):
        return self.t

    def step(self, actions):
        self.asked.append("".join(sorted(actions)))
        before, self.t = self.agents, self.t + 1
        self.agents = list(self.playing())
        agents = sorted({*before, *self.agents})
        seen, rewards = self.look(agents), {agent: float(agent in before) for agent in agents}
        ended = {a: (a, self.t) in (("a", 2), ("c", 4)) for a in agents}
        cut = {a: (a, self.t) == ("b", 3) for a in agents}
        if self.fault == "nan":
            seen["b"] *= np.nan
        if self.fault == "unseen":
            del seen["c"]
        if self.fault == "stranger":
            self.agents.append("d")
        if self.fault == "reward":
            rewards["a"] = "much"
        infos = {agent: {"t": self.t + (agent == "c")} for agent in agents}
        return seen, list(rewards.values()) if self.fault == "list" else rewards, ended, cut, infos


class Guarded(Blind):
    """One step that pays `a` its push. A safety layer cuts the pushes of `a` off at 0."""

    def step(self, actions):
        *result, infos = self.end({"a": self.push(actions["a"]), "b": 0.0})
        infos["a"]["corrected_action"] = np.minimum(actions["a"], 0)
        return *result, infos


class Matrix(gym.Env):
    """One step of two agents, in tuples. Both earn `table[a][b]`, unless `pay` says otherwise."""

    def __init__(self, table=((1, 0), (0, 2)), pay=None, actions=None, masks=None):
        self.table, self.pay, self.masks = np.array(table, float), pay, masks
        self.observation_space = spaces.Tuple([spaces.Box(-1, 1, (1,))] * 2)
        self.action_space = spaces.Tuple(actions or map(spaces.Discrete, self.table.shape))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return [np.zeros(1, np.float32)] * 2, {"action_mask": self.masks} if self.masks else {}

    def step(self, actions):
        assert isinstance(actions, tuple)
        assert not self.masks or all(own[a] for own, a in zip(self.masks, actions, strict=True))
        reward = self.pay(actions) if self.pay else [self.table[actions]] * 2
        return self.reset()[0], reward, True, False, {}


class TwoStep(ParallelEnv):
    """The game of section 5 in Rashid et al. (2018). The state says which step it is."""

    PAYOFFS = {1: [[7, 7], [7, 7]], 2: [[0, 1], [1, 8]]}  # noqa: RUF012
    possible_agents, state_space = ("a", "b"), spaces.Box(0, 1, (3,))

    def observation_space(self, agent):
        return self.state_space

    def action_space(self, agent):
        return spaces.Discrete(2)

    def state(self):
        return np.eye(3, dtype=np.float32)[self.at]

    def reset(self, seed=None, options=None):
        self.agents, self.at = list(self.possible_agents), 0
        return dict.fromkeys(self.agents, self.state()), {}

    def step(self, actions):
        over = self.at > 0
        reward = self.PAYOFFS[self.at][actions["a"]][actions["b"]] if over else 0
        self.at, self.agents = self.at or 1 + actions["a"], [] if over else self.agents
        results = self.state(), reward, over, False, {}
        return tuple(dict.fromkeys(self.possible_agents, x) for x in results)


class Hint(AECEnv):
    """The first player sees a card and says a word. The second hears it, and both win if it then
    names the card."""

    possible_agents, metadata = ["teller", "guesser"], {"name": "Hint"}

    def observation_space(self, agent):
        return spaces.Box(0, 1, (4,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return np.eye(4, dtype=np.float32)[self.card if agent == "teller" else 2 + self.word]

    def reset(self, seed=None, options=None):
        self.card, self.word = int(np.random.default_rng(seed).integers(2)), 0
        self.agents, self.agent_selection = list(self.possible_agents), "teller"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
        elif self.agent_selection == "teller":
            self.word, self.agent_selection = int(action), "guesser"
        else:
            self.rewards = dict.fromkeys(self.agents, float(action == self.card))
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
