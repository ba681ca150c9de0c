"""Every way of playing a run meets the same task, and the same episodes for the same seed."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import tfddpg
from tests.helpers import NO_UPDATES, curves, differences, train
from tests.probes import Walk
from tfddpg.core.seeding import episode_seed
from tfddpg.run.evaluate import evaluator
from tfddpg.testing.probes import Endless


def own_loop(agent, env, episodes):
    returns = []
    for number in range(episodes):
        (seen, _), state = env.reset(seed=episode_seed(0, "test", 0, number)), None
        total, ended, cut = 0.0, False, False
        while not (ended or cut):
            action, state = agent.predict(seen, state)
            seen, reward, ended, cut, _ = env.step(action)
            total += reward
        returns.append(total)
    return returns


class Centred(gym.ObservationWrapper):
    """It learns a mean in a form of its own, and offers it in the documented way."""

    update_running_mean = True

    def __init__(self, env):
        super().__init__(env)
        self.total, self.count = np.zeros(env.observation_space.shape), 0

    def observation(self, observation):
        if self.update_running_mean:
            self.total, self.count = self.total + observation, self.count + 1
        return np.float32(observation - self.total / max(self.count, 1))

    def state_dict(self):
        return {"total": self.total, "count": self.count}

    def load_state_dict(self, state):
        self.total, self.count = state["total"], state["count"]


def centred():
    return Centred(gym.make("Pendulum-v1", max_episode_steps=9))


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        (
            "ddpg",
            "Pendulum-v1",
            {
                "action_repeat": 3,
                "max_episode_steps": 20,
                "env_kwargs": {"g": 3.0},
                "frame_stack": 2,
                "wrappers": ["TimeAwareObservation", {"ClipReward": {"min_reward": -1.0}}],
            },
        ),
        ("ddpg", centred, {}),
        ("ddpg", lambda: gym.wrappers.NormalizeObservation(Walk()), {}),
        ("dqn", "ALE/Pong-v5", {"max_episode_steps": 120, "warmup": "policy"}),
    ],
)
def test_eval_record_and_a_loop_over_make_env_give_one_return(algorithm, env, settings):
    trained = train(env, "run", 30, algorithm, **settings, **NO_UPDATES)
    given = None if isinstance(env, str) else env
    returns = tfddpg.evaluate("run", given, episodes=2).returns
    assert any(returns)
    assert tfddpg.record("run", "log", given, episodes=2).returns == pytest.approx(returns)
    loaded = tfddpg.load("run")
    for agent, task in (trained, trained.make_env()), (loaded, loaded.make_env(given)):
        assert own_loop(agent, task, 2) == pytest.approx(returns, rel=1e-5)


def test_a_task_in_tensorflow_is_recorded_on_the_episodes_of_eval():
    train("TFPendulum-v0", "run", 10, max_episode_steps=7, **NO_UPDATES)
    recording = tfddpg.record("run", "log", episodes=3)
    assert recording.returns == pytest.approx(tfddpg.evaluate("run", episodes=3).returns)
    assert recording.lengths == [7] * 3 and len(set(recording.returns)) == 3


def test_a_loaded_agent_makes_no_code_that_only_its_files_name():
    train(Walk, "run", 2, **NO_UPDATES)
    with pytest.raises(tfddpg.InputError, match="your own code"):
        tfddpg.load("run").make_env()


def test_a_team_gets_its_pettingzoo_environment():
    agent = train("Households-v0", "run", 8, "maddpg", **NO_UPDATES)
    seen, _ = (env := agent.make_env()).reset(seed=0)
    assert env.step(agent.predict(seen)[0])[1].keys() == seen.keys()


def test_a_wrappers_own_state_is_saved_and_resumes_exactly():
    run = partial(train, centred, num_envs=2, **NO_UPDATES)
    run("whole", 60), run("broken", 26), run("broken", 60)
    assert not differences("whole", "broken")
    assert tfddpg.load("whole").make_env(centred).count == 30 + 1 + 30 // 9


def test_state_that_cannot_be_stored_is_refused():
    class Odd(Centred):
        def state_dict(self):
            return {"scaler": object()}

    with pytest.raises(tfddpg.InputError, match=r"Odd.state_dict.* numbers and NumPy arrays"):
        train(Odd(Walk()), "run", 2, **NO_UPDATES)


def test_a_time_limit_beyond_the_usual_cut_is_played_to_its_end():
    class Year(Walk):
        def step(self, action):
            return np.zeros(1, np.float32), 1.0, False, False, {}

    train(Year, "run", 2, max_episode_steps=10_007, **NO_UPDATES)
    assert tfddpg.evaluate("run", Year, episodes=1).returns == [10_007]
    assert tfddpg.evaluate("run", Year, episodes=1, config={"eval_max_steps": 5}).returns == [5]


def test_an_episode_that_the_task_itself_ends_late_is_not_cut(monkeypatch):
    monkeypatch.setattr(evaluator, "USUAL_EVAL_MAX_STEPS", 3)
    trained = train(Endless, "run", 6, eval_every=6, eval_episodes=1, **NO_UPDATES)
    assert curves("run")["eval/mean_return"] == [(6, 5)]
    for run in trained, "run":
        assert tfddpg.evaluate(run, Endless, episodes=1).returns == [5]
    assert tfddpg.record("run", "log", Endless, episodes=1).lengths == [5]


def test_a_policy_is_not_scored_without_the_wrapper_that_it_learnt_through():
    train(centred, "run", 2, **NO_UPDATES)
    with pytest.raises(tfddpg.InputError, match="that Centred had normalised"):
        tfddpg.evaluate("run", "Pendulum-v1")
