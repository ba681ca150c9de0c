"""Logs of the probes, for algorithms that learn from a log alone."""

from typing import Any

import numpy as np

from tfddpg.core.config import RunSettings
from tfddpg.core.dataset import Dataset
from tfddpg.envs.adapters.instance import spec_of
from tfddpg.envs.source import EnvSource
from tfddpg.run.datasets.recording import played, with_noise
from tfddpg.run.evaluate.players import function_player

STEPS = 600


def log_of(probe: Any) -> Dataset:
    """`STEPS` steps of a player who acts by the observation's sign, and tries other actions at 0.

    That is the best play in `Choice`.
    """
    env = EnvSource(probe).make({}, None)
    spec, rng = spec_of(env), np.random.default_rng(0)

    def act(seen: np.ndarray, _: str) -> Any:
        action = 2 * getattr(env, "plain", seen) + rng.normal(0, 0.5)
        return int(action[0] > 0) if spec.solo.action.kind == "Discrete" else action

    player = with_noise(function_player(spec, act), spec, 0, 0)
    episodes, left = [], STEPS
    for episode, _ in played(env, player, STEPS, 0, RunSettings(eval_max_steps=STEPS)):
        if left < len(episode.reward):
            seen, taken = episode.observation[""][: left + 1], episode.action[""][:left]
            episode = type(episode)({"": seen}, {"": taken}, episode.reward[:left], False)
        episodes.append(episode)
        if not (left := left - len(episode.reward)):
            break
    return Dataset(spec, STEPS, lambda: iter(episodes))
