"""What a large team costs: start-up with agents of different spaces, and pistonball's memory.

Pistonball needs `pip install pymunk pygame-ce`. Each figure comes from a process of its own.
"""

import resource
import subprocess
import sys
import tempfile
import time
from functools import partial

import gymnasium as gym
import numpy as np

from benchmarks.harness.results import report


class Unlike(gym.Env):
    """Agents whose observations all have different lengths."""

    def __init__(self, agents: int) -> None:
        self.observation_space = [gym.spaces.Box(-1, 1, (4 + n,)) for n in range(agents)]
        self.action_space = [gym.spaces.Discrete(5)] * agents

    def reset(self, *, seed=None, options=None):
        return [np.zeros(space.shape, np.float32) for space in self.observation_space], {}

    def step(self, actions):
        return self.reset()[0], 0.0, True, False, {}


def measure(algorithm: str, task: str, agents: int) -> str:
    """The seconds until a run has made its first updates, and its peak memory."""
    import tfddpg.runtime.backend

    config, env = {"eval_every": 0, "progress": False}, partial(Unlike, agents)
    if task == "pistonball":
        env, config = "butterfly/pistonball-v6", config | {"subprocesses": 0}
        config["env_kwargs"] = {"n_pistons": agents}
    elif task == "unpadded":
        config["pad_spaces"] = False
    elif algorithm != "mappo":
        config["learning_starts"] = 0
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        tfddpg.train(algorithm, env, steps=1, dir=folder, config=config)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{time.monotonic() - began:.0f} {peak:.1f}"


if __name__ == "__main__":
    if sys.argv[1:]:
        print(measure(*sys.argv[1:3], int(sys.argv[3])))
    else:
        rows = [(name, "unlike", n) for name in ("mappo", "maddpg", "qmix") for n in (3, 30)]
        rows += [("mappo", "unpadded", 30), *(("mappo", "pistonball", n) for n in (20, 200))]
        for row in rows:
            said = subprocess.check_output([sys.executable, __file__, *map(str, row)], text=True)
            columns = "algorithm", "task", "agents", "seconds", "peak GB"
            report("large_teams", dict(zip(columns, [*row, *said.split()], strict=True)), keys=3)
