import shlex

import numpy as np
import pytest
from gymnasium import spaces

from tests.helpers import PROBES
from tests.probes import Walk

FLAWED = f"{__file__}:Flawed"


class Flawed(Walk):
    def __init__(self, flaw=None):
        super().__init__()
        self.flaw, self.kept = flaw, np.zeros(1, np.float32)
        if flaw == "scale":
            self.observation_space = spaces.Box(-1e6, 1e6, (1,))

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=None if self.flaw == "seed" else seed)

    def step(self, action):
        seen, reward, ended, cut, info = super().step(action)
        self.kept[:] = seen
        seen = {"outside": seen * 3, "scale": seen * 1e5, "reuse": self.kept}.get(self.flaw, seen)
        reward = {"flat": 0.0, "rich": reward * 1e4}.get(self.flaw, reward)
        if self.flaw == "old":
            return seen, reward, ended or cut, info
        flags = {"endless": (False, False), "limit": (cut, False), "flat": (False, cut)}
        return seen, reward, *flags.get(self.flaw, (ended, cut)), info


@pytest.mark.parametrize(
    ("flaw", "said", "advice"),
    [
        ("outside", "leaves its space", ""),
        ("scale", "has a wild scale", "--set normalize_observations=true"),
        ("rich", "Rewards have a wild scale", "--set normalize_rewards=true"),
        ("flat", "Every reward in 3,000 random steps was 0", ""),
        ("endless", "There is no time limit", "--set max_episode_steps=1000"),
        ("limit", "ended after 13 steps with terminated=True", ""),
        ("seed", "The seed is ignored", ""),
        ("reuse", "gives the same array each time", ""),
    ],
)
def test_each_flaw_is_found_and_no_other(flaw, said, advice, command):
    status, output, _ = command("check", "--env", FLAWED, "--set", f"env_kwargs.flaw={flaw}")
    assert status == 0 and said in " ".join(output.split()) and output.count("Warning:") == 1
    assert f"--set env_kwargs.flaw={flaw} {advice}".strip() + "\n" in output


def test_an_old_step_is_an_error(command):
    status, output, _ = command("check", "--env", FLAWED, "--set", "env_kwargs.flaw=old")
    assert status == 2 and "split done into terminated and truncated" in " ".join(output.split())


@pytest.mark.parametrize(
    ("env", "algorithms"),
    [
        ("Pendulum-v1", "ddpg td3 sac tqc ppo a2c muzero"),
        ("CartPole-v1", "sac ppo a2c dqn qrdqn muzero alphazero"),
        (f"{PROBES}:Doors", "sac ppo a2c dqn qrdqn muzero alphazero"),
        ("TFSpread-v0", "maddpg mappo qmix vdn"),
        ("TFTicTacToe-v0", "muzero alphazero selfplay"),
    ],
)
def test_a_sound_environment_gets_a_command_for_each_algorithm_that_fits(env, algorithms, command):
    status, output, _ = command("check", "--env", env)
    assert status == 0 and "Nothing that would spoil learning" in output
    commands = [shlex.split(line) for line in output.splitlines() if line.startswith("  tfddpg")]
    assert commands == [["tfddpg", "train", name, "--env", env] for name in algorithms.split()]


def test_a_wrapper_that_learns_is_not_taken_for_an_ignored_seed(command):
    _, said, _ = command(
        "check", "--env", "Pendulum-v1", "--set", "wrappers=[NormalizeObservation]"
    )
    assert "tfddpg train" in said and "seed is ignored" not in said


class Day(Walk):
    def move(self, action):
        self.x = self.t / 6
        return action, self.t == 6, False

    def start(self):
        return 0.0


def test_a_task_with_a_clock_may_end_at_its_hour(command):
    assert "Nothing that would spoil" in command("check", "--env", f"{__file__}:Day")[1]


@pytest.mark.parametrize(
    ("env", "options"),
    [
        *[(FLAWED, ["--set", f"env_kwargs.flaw={x}"]) for x in ("scale", "rich", "endless")],
        *[(x, []) for x in ("openspiel/catch", "openspiel/matrix_rps", "openspiel/tiny_hanabi")],
        ("mpe/simple_adversary-v3", []),
    ],
)
@pytest.mark.exhaustive
@pytest.mark.extended
def test_every_command_that_it_gives_trains(env, options, command):
    lines = command("check", "--env", env, *options)[1].splitlines()
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("  tfddpg")]
    assert commands
    for words in commands:
        status, _, errors = command(*words, "--steps", "1", "--set", "eval_episodes=2")
        assert status == 0, (words, errors)
