import os
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tfddpg import InputError, RunError
from tfddpg.core.records import NO_REQUIREMENTS
from tfddpg.envs.adapters import starting
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.adapters.subprocesses import Subprocesses
from tfddpg.envs.source import EnvSource

#: It has no guard, registers its own class, and passes a lambda, as users' scripts do.
SCRIPT = """
import gymnasium as gym, numpy as np, os, sys
sys.path.insert(0, sys.argv[1])
from tfddpg.core.records import NO_REQUIREMENTS
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.adapters.subprocesses import Subprocesses

class Doubles(gym.Env):
    observation_space = action_space = gym.spaces.Box(-9, 9, (5000,))
    def reset(self, seed=None, options=None):
        return np.full(5000, seed, np.float32), {}
    def step(self, action):
        return 2 * action, 0.0, False, False, {}

print("began")
os.fork = None
gym.register("Doubles-v0", entry_point="__main__:Doubles")
envs = Subprocesses(lambda: gym.make("Doubles-v0"), spec_of(Doubles()), 2, 2, NO_REQUIREMENTS)
print(envs.reset([0, 1], [3, 4]).observation[""].mean(1))
print(envs.step([0, 1], {"": np.ones((2, 5000), np.float32)}).observation[""].sum(1))
envs.close()
"""


@pytest.fixture(autouse=True)
def _spawning(monkeypatch):
    monkeypatch.setenv(starting.START_METHOD, "spawn")


def one(make):
    spec = spec_of(EnvSource("Pendulum-v1").make({}, None))
    return closing(Subprocesses(make, spec, 1, 1, NO_REQUIREMENTS))


def test_a_script_without_a_guard_runs_once_and_its_own_ids_reach_the_subprocesses():
    Path("script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", str(Path(__file__).parents[2])]
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=200)
    assert done.stdout.splitlines() == ["began", "[3. 4.]", "[10000. 10000.]"], done.stderr


def test_a_death_is_reported():
    with pytest.raises(RunError, match="died with exit code 7"), one(partial(os._exit, 7)):
        pass


def test_a_function_that_cannot_be_sent_or_unpacked_is_refused(monkeypatch):
    unsendable = (x for x in ())
    with pytest.raises(InputError, match="cannot be copied"), one(lambda: unsendable):
        pass
    monkeypatch.setattr(np, "only_here", lambda: None, raising=False)
    np.only_here.__module__, np.only_here.__qualname__ = "numpy", "only_here"
    with pytest.raises(InputError, match=r"cannot import .*only_here"), one(np.only_here):
        pass


def test_only_linux_forks_by_default(monkeypatch):
    monkeypatch.setenv(starting.START_METHOD, "forkserver")
    with pytest.raises(InputError, match="spawn on this system"):
        starting.start_method()
    monkeypatch.delenv(starting.START_METHOD)
    monkeypatch.setattr(starting, "cuda_has_started", lambda: False)
    for system, method in {"linux": "fork", "darwin": "spawn", "win32": "spawn"}.items():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", system)
            assert starting.start_method() == method
