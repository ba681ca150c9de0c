"""Hindsight replay: which goals are drawn, what they pay, and when it turns itself on."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from hypothesis import given
from hypothesis import strategies as st

import tfddpg
from tests.helpers import differences, stored, train
from tfddpg import InputError, SACConfig
from tfddpg.data.hindsight import Goals, HindsightReplay
from tfddpg.data.ring import transition_columns
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.nn.inputs import Column, Preprocessor
from tfddpg.storage.upgrade import upgraded


class Bits(gym.Env):
    """Flip bits until they equal a goal (Andrychowicz et al. 2017). Luck seldom does that."""

    def __init__(self, size=10):
        self.size, bits = size, spaces.MultiBinary(size)
        self.observation_space = spaces.Dict(achieved_goal=bits, desired_goal=bits)
        self.action_space = spaces.Discrete(size)

    def compute_reward(self, achieved, desired, info):
        return -1.0 * (achieved != desired).any(axis=-1)

    def seen(self):
        return {"achieved_goal": self.bits.copy(), "desired_goal": self.goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.bits, self.goal), self.t = (
            self.np_random.integers(2, size=(2, self.size), dtype="int8"),
            0,
        )
        return self.seen(), {}

    def step(self, action):
        self.bits[action] ^= 1
        self.t, reward = self.t + 1, self.compute_reward(self.bits, self.goal, {})
        return self.seen(), reward, reward == 0, self.t == self.size, {"is_success": reward == 0}


def filled(firsts, envs, capacity, stack=1, **settings):
    """Row n achieves n + 1 and desires -1. It pays the goals' difference, and 0.5 on top."""
    config, line = SACConfig(frame_stack=stack, **settings), spaces.Box(-1e9, 1e9, (1,))
    env = Bits()
    env.observation_space = spaces.Dict(achieved_goal=line, desired_goal=line, observation=line)
    preprocessor = Preprocessor(spec_of(env).solo.observation, config)
    goals = Goals(preprocessor)
    goals.reward = lambda achieved, desired: (achieved - desired)[:, 0]
    columns = transition_columns(preprocessor.columns, Column((1,), "float32"))
    replay = HindsightReplay(columns, capacity, goals, config, envs=envs, n_steps=config.n_steps)
    for start in range(0, len(firsts), envs):
        n, no = np.arange(start, start + envs), np.zeros(envs, bool)
        now, after = (np.tile(np.stack([x, 0 * n - 1, n], axis=1), stack) for x in (n, n + 1))
        flags = {"first": np.array(firsts)[n], "terminated": no, "valid": ~no}
        step = {"inputs/vector": now, "next_inputs/vector": after, "action": n[:, None]}
        replay.add(step | flags | {"reward": n + 2.5})
        replay.sample(2, 0, 0)
    return replay


@given(
    st.lists(st.booleans(), min_size=24, max_size=24),
    st.sampled_from([1, 2, 3]),
    st.integers(6, 30),
    st.sampled_from(["future", "final", "episode"]),
)
def test_goals_are_all_those_of_the_strategy_and_no_others(firsts, envs, capacity, strategy):
    firsts = [True] * envs + firsts[envs:]
    settings = {"goal_selection_strategy": strategy, "n_sampled_goal": 10**6}
    replay = filled(firsts, envs, capacity, **settings)
    held = range(max(0, 24 - capacity), 24)
    episode = {n: (n % envs, sum(firsts[n % envs : n + 1 : envs])) for n in held}
    numbers = np.repeat(held, 400)
    batch = replay.gather(numbers)
    for n in held:
        own = [m for m in held if episode[m] == episode[n]]
        allowed = {"future": [m for m in own if m >= n], "final": own[-1:], "episode": own}
        assert set(batch["inputs/vector"][numbers == n, 1] - 1) == set(allowed[strategy])
    restored = filled([True] * envs, envs, capacity, **settings)
    restored.restore(replay.state())
    assert np.array_equal(restored.gather(numbers)["inputs/vector"], batch["inputs/vector"])


@pytest.mark.parametrize("extra", [True, False])
def test_four_in_five_get_the_goal_in_every_frame_and_its_reward_at_every_step(extra):
    settings = {"goal_selection_strategy": "final", "n_steps": 2, "her_extra_reward": extra}
    replay = filled([True, False, False, False, True], 1, 9, stack=2, **settings)
    batch = replay.gather(np.array([0, 2, 3, 4, 0]))
    for side in ("inputs", "next_inputs"):
        assert batch[f"{side}/vector"][:, [1, 4]].T.tolist() == [[4, 4, 4, 5, -1]] * 2
    assert batch["length"].tolist() == [2, 2, 1, 1, 2]
    assert (batch["reward"][0, :4] - extra / 2).tolist() == [1 - 4, 3 - 4, 4 - 4, 5 - 5]
    assert (batch["reward"][1, :2] - extra / 2).tolist() == [2 - 4, 4 - 4]
    assert batch["reward"][:, 4].tolist() == [2.5, 3.5]
    assert (replay.read(np.arange(5))["inputs/vector"][:, 1] == -1).all()


def test_it_turns_itself_on_and_solves_what_plain_replay_does_not(capsys):
    rates = {}
    for name, own in ("hindsight", {}), ("plain", {"her": False, "n_steps": 1}):
        settings = {"net_arch": [128], "batch_size": 64, "exploration_final_eps": 0.1}
        agent = train(Bits, name, 3000, "dqn", target_update_interval=100, **settings, **own)
        assert ("hindsight replay is on" in capsys.readouterr().err) == (name == "hindsight")
        rates[name] = tfddpg.evaluate(agent, Bits, episodes=50).success_rate
    assert rates["hindsight"] >= 0.8 and rates["plain"] <= 0.3


class Blind(Bits):
    def compute_reward(self, achieved, desired, info):
        return -float((achieved != desired).any())


class Branching(Bits):
    def compute_reward(self, achieved, desired, info):
        return 0.0 if np.linalg.norm(achieved - desired, axis=-1) < 0.5 else -1.0


class Mixing(Bits):
    def compute_reward(self, achieved, desired, info):
        return -np.abs(achieved - desired).sum(axis=-1) / achieved.size


class Curious(Bits):
    def compute_reward(self, achieved, desired, info):
        return np.array([each["cost"] for each in info])


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        (Blind, {}, r"gave the shape \(\) for 13 goals"),
        (Branching, {}, "raised ValueError.*truth value"),
        (Mixing, {}, "other rewards for a batch"),
        (Curious, {}, "raised KeyError.'cost'"),
        (lambda: RecordEpisodeStatistics(SyncVectorEnv([Bits] * 2)), {"her": True}, "vector env"),
        ("CartPole-v1", {"her": True}, "has no achieved_goal and no desired_goal"),
    ],
)
def test_what_cannot_be_relabelled_is_refused_before_training(env, settings, cause, tmp_path):
    with pytest.raises(InputError, match=f"{cause}.*set her=false"):
        tfddpg.train("dqn", env, dir="run", config=settings)
    assert not (tmp_path / "run").exists()


def test_it_stays_off_in_a_stored_run_and_under_stable_baselines3s_defaults(capsys):
    quiet = {"learning_starts": 10**6}
    assert not train(Bits, "peer", 10, "dqn", preset="sb3", **quiet).config.her
    assert "her=true would" in capsys.readouterr().err
    train(Bits, "old", 10, "dqn", her=False, **quiet)
    assert not train(Bits, "old", 20, "dqn", **quiet).config.her


@pytest.mark.extended
@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("sac", "highway_env:parking-v0", {"max_episode_steps": 20, "prioritized_replay": True}),
        ("td3", "PointMaze_UMaze-v3", {"num_envs": 2, "buffer_size": 120, "n_steps": 2}),
        pytest.param("ddpg", "PointMaze_UMaze-v3", {}, marks=pytest.mark.exhaustive),
        pytest.param("tqc", "PointMaze_Open-v3", {"subprocesses": 1}, marks=pytest.mark.exhaustive),
    ],
)
def test_others_tasks_are_relabelled_and_resume_exactly(algorithm, env, settings):
    settings = settings | {"normalize_observations": True}
    assert train(env, "unbroken", 160, algorithm, **settings).config.her
    for stop in (120, 160):
        train(env, "broken", 160, algorithm, lambda p, s=stop: p.time_step < s, **settings)
    assert differences("unbroken", "broken") == []
    assert stored("broken")["optimiser/updates"] >= 60


@pytest.mark.parametrize(
    ("real_end", "lengths", "ended"),
    [
        (None, [3, 2, 1], [True] * 3),
        ("goal", [3, 2, 1], [False] * 3),
        ("crash", [3, 2, 1], [True] * 3),
    ],
)
def test_a_relabelled_window_ends_at_its_new_goal_or_at_a_crash(real_end, lengths, ended):
    """Rows 0 to 2 are an episode that achieves 1, 2 and 3. Its goal, -1, is replaced by 3."""
    settings = {"n_steps": 4, "goal_selection_strategy": "final", "n_sampled_goal": 99}
    replay = filled([True, False, False, True], 1, 9, **settings)
    replay.rows.arrays["terminated"][2] = real_end is not None
    rules = {None: np.equal, "goal": lambda a, d: (a == 3) & (d == -1), "crash": np.less}
    replay._goals.ends = lambda a, d: rules[real_end](a, d * (real_end != "crash"))[:, 0]
    batch = replay.gather(np.arange(3))
    assert (batch["length"].tolist(), batch["terminated"].tolist()) == (lengths, ended)


def test_a_window_stops_at_the_first_step_that_reaches_its_new_goal():
    settings = {"n_steps": 4, "goal_selection_strategy": "final", "n_sampled_goal": 99}
    replay = filled([True, False, False, False], 1, 9, **settings)
    replay._goals.ends = lambda achieved, desired: ((achieved >= desired - 2) & (desired > 0))[:, 0]
    batch = replay.gather(np.arange(3))
    assert batch["length"].tolist() == [2, 1, 1] and batch["terminated"].all()


def test_an_ending_that_the_task_does_not_keep_stops_the_run():
    class Endless(Bits):
        def compute_terminated(self, achieved, desired, info):
            return bool((achieved == desired).all())

        def step(self, action):
            seen, reward, _, cut, info = super().step(action)
            return seen, reward, False, cut, info

    with pytest.raises(tfddpg.RunError, match="compute_terminated was true"):
        train(lambda: Endless(2), "run", 90, "dqn", preset="auto", learning_starts=99)


@pytest.mark.parametrize(
    "settings", [{"action_repeat": 2}, {"wrappers": [{"ClipReward": {"min_reward": -0.5}}]}]
)
def test_it_stays_off_where_its_rewards_would_not_be_the_tasks(settings):
    assert not train(Bits, "off", 2, "dqn", preset="auto", **settings).config.her
    with pytest.raises(InputError, match="would learn wrong rewards"):
        train(Bits, "on", 2, "dqn", her=True, **settings)


def test_an_ending_that_needs_more_than_the_goals_is_refused_with_the_way_on():
    class Crashing(Bits):
        def compute_terminated(self, achieved, desired, info):
            return info["crashed"]

    with pytest.raises(InputError, match=r"KeyError.*her_terminated=false"):
        train(Crashing, "a", 2, "dqn", her=True)
    assert train(Crashing, "b", 2, "dqn", her=True, her_terminated=False).config.her


def test_a_run_of_format_2_keeps_the_real_steps_endings():
    manifest = {"format_version": 2, "config": {"her": True}}
    assert not SACConfig.layered(upgraded(manifest)["config"]).her_terminated


@pytest.mark.parametrize("factor", [1, 10])
def test_behind_a_users_wrapper_rewards_are_checked_on_real_steps(factor):
    class Scaled(gym.Wrapper):
        def step(self, action):
            seen, reward, *rest = self.env.step(action)
            return seen, factor * reward, *rest

    class Costly(Bits):
        def step(self, action):
            seen, reward, *rest = super().step(action)
            return seen, reward - 0.5, *rest

    run = partial(train, lambda: Scaled(Costly()), "run", algorithm="dqn", preset="auto")
    if factor == 1:
        assert run(20).config.her and run(40).time_step == 40
    else:
        with pytest.raises(tfddpg.RunError, match=r"turned the reward -1.5 into -15"):
            run(20)
        assert run(20, her_checks_rewards=False).config.her


def test_a_wrapper_that_changes_the_goals_is_caught():
    class Swapped(gym.ObservationWrapper):
        def observation(self, seen):
            return seen | {"desired_goal": 1 - seen["desired_goal"]}

    with pytest.raises(tfddpg.RunError, match="turned the desired_goal"):
        train(Swapped(Bits()), "run", 20, "dqn", preset="auto")
