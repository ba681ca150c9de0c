from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tests.probes import Faulty, Spaces, Walk
from tfddpg import InputError, RunError
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import name_of
from tfddpg.envs.source import EnvSource

PUSH = {"agent": {"": np.full((1, 1, 1), 0.1, np.float32)}}


def seen(observations):
    return observations.views["agent"].observation[""].ravel().tolist()


class Reuses(Walk):
    """Counts its steps in one array that it hands out every time, and scribbles on its actions."""

    def reset(self, *, seed=None, options=None):
        self.array = getattr(self, "array", np.zeros(1, np.float32))
        self.array[:] = 0
        return self.array, {}

    def step(self, action):
        self.array += 1
        action *= 0
        return self.array, 0.0, False, bool(self.array == 2), {}


def test_the_final_observation_is_kept_and_no_step_spans_two_episodes():
    env = GymBatch([Reuses()], 0)
    env.reset()
    steps = [env.step(PUSH) for _ in range(3)]
    assert [seen(step.final) for step in steps] == [[1], [2], [1]]
    assert [seen(step.observations) for step in steps] == [[1], [0], [1]]
    assert [step.truncated[0] for step in steps] == [False, True, False]
    assert env.state().arrays["action"] == pytest.approx(0.1)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_environments_that_share_one_array_keep_their_own_observations(dtype):
    shared = np.zeros(1, dtype)

    class Echo(Spaces):
        def step(self, action):
            shared[:] = action
            return shared, 0.0, False, False, {}

    env = GymBatch([Echo(gym.spaces.Box(-1, 1, (1,), dtype)) for _ in range(2)], 0)
    env.reset()
    assert seen(env.step({"agent": {"": np.float32([[[-1]], [[1]]])}}).final) == [-1, 1]


@pytest.mark.parametrize("size", [2, 100])
def test_episodes_of_different_ages_are_restored_and_only_they_are_kept(size):
    class Wide(Walk):
        def __init__(self):
            super().__init__()
            self.observation_space = gym.spaces.Box(-1, 1, (size,))

        def reset(self, **options):
            return super().reset(**options)[0].repeat(size), {}

        def step(self, action):
            observation, *rest = super().step(action)
            return observation.repeat(size), *rest

    old, rng, ages = GymBatch([Wide() for _ in range(3)], 0), np.random.default_rng(0), set()
    old.reset()
    for _ in range(40):
        observations = old.step(
            {"agent": {"": rng.uniform(0, 1, (3, 1, 1)).astype(np.float32)}}
        ).observations
        new, state = GymBatch([Wide() for _ in range(3)], 0), old.state()
        restored, lost = new.resume(state)
        assert seen(restored) == seen(observations) and not lost.any()
        assert all(np.array_equal(a, state.arrays[n]) for n, a in new.state().arrays.items())
        assert len(list(old._journal.steps())) == state.arrays["length"].max()
        ages.add(len(set(state.arrays["length"])))
    assert 3 in ages


def test_an_episode_is_restored_by_replaying_it():
    old, new = (GymBatch([gym.make("Pendulum-v1")], 3) for _ in range(2))
    old.reset()
    for _ in range(230):
        old.step(PUSH)
    _, fresh = new.resume(old.state())
    assert not fresh.any()
    assert [seen(new.step(PUSH).observations) for _ in range(200)] == [
        seen(old.step(PUSH).observations) for _ in range(200)
    ]


class Drifts(Faulty):
    """Differs from `Walk` from its observation number `at`, the reset being number 0."""

    def start(self):
        return super().start() + (self.at == 0) * 0.01

    def move(self, action):
        return super().move(action + (self.t == self.at))


@pytest.mark.parametrize(("at", "replay", "moves"), [(0, True, 0), (2, True, 2), (9, False, 0)])
def test_replaying_stops_at_the_first_difference_and_reset_never_replays(at, replay, moves):
    old, robot = GymBatch([Walk()], 0), Drifts(at=at)
    old.reset()
    for _ in range(4):
        old.step(PUSH)
    new = GymBatch([robot], 0, replay=replay)
    assert new.resume(old.state())[1].all()
    assert robot.count == moves
    assert new.state().arrays["episode"] == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("nan", "observation should be finite, but holds NaN"),
        ("shape", r"observation should have shape \(1,\), but has \(2,\)"),
        ("reward", "reward should be finite, but is inf"),
        ("rewards", "reward should be one number"),
        ("old", "gave 4 values"),
    ],
)
def test_bad_data_names_the_environment_and_the_field(fault, message):
    env = GymBatch([Walk(), Faulty(fault, at=1)], 0)
    env.reset()
    with pytest.raises(RunError, match=f"environment 1 .*{message}"):
        env.step({"agent": {"": np.zeros((2, 1, 1), np.float32)}})


def test_an_old_reset_signature_is_explained():
    class Old(Walk):
        def reset(self):
            return np.zeros(1)

    with pytest.raises(RunError, match="must take a seed"):
        GymBatch([Old()], 0).reset()


def test_files_modules_and_ids_that_a_module_registers(monkeypatch):
    monkeypatch.syspath_prepend(".")
    Path("my_task.py").write_text(
        "import gymnasium as gym\n"
        "def make(g=1.0): return gym.make('Pendulum-v1', g=g)\n"
        "gym.registry.pop('Mine-v0', None)\n"
        "gym.register('Mine-v0', 'gymnasium.envs.classic_control:PendulumEnv')\n"
    )
    for text in ("my_task.py:make", "my_task:make", "my_task:Mine-v0", "Pendulum-v1"):
        env = EnvSource(text).make({"g": 3.0}, 7)
        env.reset()
        assert env.unwrapped.g == 3
        assert [env.step(np.zeros(1))[3] for _ in range(7)] == [False] * 6 + [True]
    assert name_of(EnvSource("my_task:Mine-v0").make({}, None)) == "Mine-v0"
    with pytest.raises(InputError, match="Did you mean make"):
        EnvSource("my_task.py:maek")


@pytest.mark.parametrize(
    ("env", "kwargs", "message"),
    [
        ("pendulum-v2", {}, "Did you mean Pendulum-v1"),
        ("nowhere.py:make", {}, "no file nowhere.py"),
        ("rover.py", {}, "as in rover.py:MyEnv"),
        ("nowhere:make", {}, "not installed"),
        ("Pendulum-v1", {"gravity": 1}, "gravity"),
        (dict, {}, "Expected a gymnasium.Env"),
        (Walk(), {"discrete": True}, "already made"),
    ],
)
def test_what_is_not_an_environment_is_explained(env, kwargs, message):
    with pytest.raises(InputError, match=message):
        EnvSource(env).make(kwargs, None)


def test_the_pixel_task_passes_gymnasiums_checks_and_shows_all_that_matters():
    env = gym.make("PixelReach-v0", render_mode="rgb_array")
    check_env(env.unwrapped)
    for seed in range(10):
        image, _ = env.reset(seed=seed)
        assert image.shape == (84, 84, 4)
        for _ in range(20):  # steer by the picture alone
            before, down_and_across = image, np.argwhere(image[..., -1]).mean(0) - 41.5
            image, reward, _, truncated, _ = env.step(down_and_across[::-1] / 8)
            assert np.array_equal(image[..., :-1], before[..., 1:])
        assert truncated and reward > -0.02
