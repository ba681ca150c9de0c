"""Endings and rewards of several agents, in the forms that environments really give them."""

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import AECEnv

from tests.helpers import made
from tests.team_probes import Blind
from tfddpg.core.records import Requirements
from tfddpg.envs.adapters.gym_batch import GymBatch

LEARNING = Requirements(training=True)


class Scripted(Blind):
    """Each step gives the next `(agents, rewards, terminations, truncations)`."""

    def __init__(self, *script, first="ab", names="ab"):
        super().__init__(True, names)
        self.script, self.first, self.asked = script, first, []

    def playing(self):
        return list(self.first)

    def step(self, actions):
        self.asked.append("".join(map(str, actions)))
        agents, *results = self.script[self.t]
        self.agents, self.t = list(agents), self.t + 1
        return self.look(self.possible_agents), *results, {}


def play(batch, count):
    zeros = {"group0": {"": np.zeros((1, len(batch.spec.players)), np.int64)}}
    return [batch.step(zeros) for _ in range(count)]


def begun(env):
    batch = GymBatch([made(env)], 0, needs=LEARNING)
    batch.reset()
    return batch


def rewards(steps):
    return [step.reward["group0"][0].tolist() for step in steps]


@pytest.mark.parametrize(
    ("ends", "cuts", "alive"),
    [
        ({"__all__": True}, {"__all__": False}, [0, 0]),
        ({"__all__": False}, {"__all__": True}, [1, 1]),
        ({"a": True, "b": False}, {"__all__": True}, [0, 1]),
        ({"__all__": True}, {"a": True, "b": True, "__all__": True}, [1, 1]),
    ],
)
def test_the_key_for_everyone_ends_those_without_a_flag_of_their_own(ends, cuts, alive):
    (step,) = play(begun(Scripted(("ab", {}, ends, cuts))), 1)
    assert step.final.views["group0"].alive[0].tolist() == alive
    assert (step.terminated[0], step.truncated[0]) == (not any(alive), any(alive))


def test_an_agent_that_ends_but_stays_listed_is_not_asked_again_until_it_is_back():
    going = "ab", {}, {"__all__": False}, {}
    env = Scripted(("ab", {}, {"a": True}, {}), going, ("ab", {}, {"a": False}, {}), going)
    play(begun(env), 4)
    assert env.asked == ["ab", "b", "b", "ab"]


def test_rewards_under_other_keys_reach_their_agents_or_are_named(capsys):
    paying = [{"0": 1, "1": 2}, {"__all__": 3}, {0: 4, "team": 5}]
    env = Scripted(*[([0, 1], paid, {}, {}) for paid in paying], first=[0, 1], names=[0, 1])
    assert rewards(play(begun(env), 3)) == [[1, 2], [3, 3], [4, 0]]
    assert "a value under 'team'" in capsys.readouterr().err


def test_pay_from_before_an_agent_joins_comes_with_its_first_step():
    script = ("a", {"b": 1, "c": 7}, {}, {}), ("ab", {"b": 2}, {}, {}), ("", {"b": 4}, {}, {})
    steps = play(begun(Scripted(*script, first="a", names="abc")), 3)
    assert rewards(steps) == [[0, 0, 0], [0, 0, 0], [0, 7, 7]]


def test_an_agent_that_is_paid_after_its_death_waits_for_that_from_then_on():
    script = ("b", {}, {"a": True}, {}), ("b", {}, {}, {}), ("", {"a": 5}, {"b": True}, {})
    batch = begun(env := Scripted(*script))
    steps, other = play(batch, 4), begun(Scripted(*script))
    assert not other.resume(batch.state())[1].any()
    steps += play(other, 2)
    acting = [step.final.views["group0"].acting[0, 0] for step in steps]
    assert acting == [0, 0, 0, 1, 1, 0] and rewards(steps)[5] == [5, 0] and steps[5].terminated
    assert env.asked == ["ab", "b", "b", "ab"]


class Ladder(AECEnv):
    """Four moves. Move n pays its maker n and the other -1, in the way that `style` says."""

    def __init__(self, style):
        self.possible_agents, self.style, self.metadata = ["a", "b"], style, {}

    def observation_space(self, agent):
        return spaces.Discrete(2)

    action_space = observation_space

    def observe(self, agent):
        return 0

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.moves = ["a", "b"], "a", 0
        self.rewards, self._cumulative_rewards = {"a": 0, "b": 0}, {"a": 0, "b": 0}
        self.terminations, self.truncations = ({"a": False, "b": False} for _ in range(2))
        self.infos = {"a": {}, "b": {}}
        self._cumulative_rewards["b"] = -0.5 * (self.style == "blind")

    def step(self, action):
        mover, totals = self.agent_selection, self._cumulative_rewards
        if self.terminations[mover] or self.truncations[mover]:
            return self._was_dead_step(action)
        self.moves += 1
        other = self.agent_selection = "ba"["ab".index(mover)]
        paid = {mover: self.moves, other: -1}
        if self.style not in ("never zeroed", "rewards only"):
            totals[mover] = 0
        if self.style == "once a round":
            if mover == "b":
                self.rewards = {"a": self.moves - 2, "b": self.moves - 1}
                self._accumulate_rewards()
        else:
            self.rewards = self.rewards if self.style == "totals only" else paid
            for agent in () if self.style == "rewards only" else paid:
                totals[agent] += paid[agent]
        flags = self.truncations if self.style == "cut" else self.terminations
        flags |= dict.fromkeys("ab", self.moves == 4)
        return None


@pytest.mark.parametrize(
    "style",
    ["usual", "never zeroed", "rewards only", "totals only", "once a round", "blind", "cut"],
)
def test_each_payment_of_a_turn_based_game_counts_once(style):
    steps = play(begun(Ladder(style)), 4)
    assert np.sum(rewards(steps), axis=0).tolist() == [2, 4 - 0.5 * (style == "blind")]
    assert (steps[3].truncated[0], steps[3].terminated[0]) == (style == "cut", style != "cut")
