"""Gymnasium's vector environments."""

from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector as w

import tfddpg
from tests.helpers import NO_UPDATES, differences, stored, train
from tests.probes import Doors, Walk


class Countdown(gym.Env):
    """Counts down to 0 from 3, which is a time limit, or from 4, which is an end. Each pays 1."""

    observation_space, action_space = gym.spaces.Box(0, 9, (1,)), gym.spaces.Box(-1, 1, (1,))

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.left = self.length
        return np.float32([self.left]), {}

    def step(self, action):
        self.left -= 1
        ends = [not self.left and self.length == x for x in (4, 3)]
        return np.float32([self.left]), 1.0, *ends, {"is_success": ends[0]}


def vector(kind, mode):
    made = kind([partial(Countdown, 3), partial(Countdown, 4)], autoreset_mode=mode)
    return made if kind is AsyncVectorEnv else w.TransformReward(made, lambda r: r)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_no_step_leads_from_one_episode_into_the_next(kind, mode):
    seen = []
    with closing(vector(kind, mode)) as env:
        for steps in (30, 60):
            train(
                env,
                "run",
                steps,
                callback=seen.append,
                eval_every=10,
                eval_episodes=3,
                **NO_UPDATES,
            )
    rows = {name: x for name, x in stored("run").items() if name.startswith("replay/")}
    valid, before, after = (
        next(x for name, x in rows.items() if name.endswith(end)).ravel()
        for end in ("/valid", "/inputs/vector", "/next_inputs/vector")
    )
    assert valid.all() == (mode is not AutoresetMode.NEXT_STEP) and valid.sum() > 45
    assert (after == before - 1)[valid].all()
    assert {(e.reward, e.length) for p in seen for e in p.episodes} == {(3, 3), (4, 4)}
    assert seen[-1].evaluation.returns == ([3, 3, 3] if kind is AsyncVectorEnv else [3, 4, 3])


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_plain_sync_vector_is_its_environments(mode):
    train(Walk, "copies", 60, num_envs=3, **NO_UPDATES)
    for steps in (24, 60):
        train(SyncVectorEnv([Walk] * 3, autoreset_mode=mode), "vector", steps, **NO_UPDATES)
    assert not differences("copies", "vector")


def test_masks_and_a_native_vector_under_a_normaliser_are_understood():
    ways = [partial(Doors, way) for way in ("info", "observation", "method")]
    for number, way in enumerate([*ways, lambda: gym.wrappers.FlattenObservation(ways[1]())]):
        doors = w.RecordEpisodeStatistics(SyncVectorEnv([way] * 2))
        assert train(doors, f"doors{number}", 60, "sac", **NO_UPDATES).policy.masked
    make = lambda: w.NormalizeObservation(gym.make_vec("CartPole-v1", 4))  # noqa: E731
    agent = train(make, "poles", 40, "sac", normalize_observations=True, **NO_UPDATES)
    assert (agent.config.num_envs, *agent.config.absorbed_wrappers) == (4, "NormalizeObservation")
    result = tfddpg.evaluate(agent, make, episodes=6)
    assert result.returns == result.lengths and len(result.returns) == 6


@pytest.mark.parametrize(
    ("algorithm", "settings", "said"),
    [
        ("sac", {"num_envs": 3}, "steps its own 2 environments"),
        ("sac", {"subprocesses": 2}, "steps its own 2 environments"),
        ("sac", {"action_repeat": 2}, "action_repeat applies to each environment"),
        ("muzero", {}, "another autoreset_mode"),
    ],
)
def test_what_a_vector_cannot_do_is_refused(algorithm, settings, said):
    with pytest.raises(tfddpg.InputError, match=said):
        train(gym.make_vec("CartPole-v1", 2), "run", 10, algorithm, **settings)
