"""Playing whole episodes without exploration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfddpg.core.errors import notice
from tfddpg.core.interfaces import Policy
from tfddpg.envs.gym_batch import GymBatch
from tfddpg.envs.source import GymEnv
from tfddpg.run.episodes import mean_reward


class Evaluation(NamedTuple):
    """The return and length of each episode."""

    returns: list[float]
    lengths: list[int]

    @property
    def mean_return(self) -> float:
        """The mean over episodes."""
        return float(np.mean(self.returns))

    @property
    def std_return(self) -> float:
        """The standard deviation over episodes."""
        return float(np.std(self.returns))


class Evaluator:
    """Plays the same episodes each time, from seeds that training never uses."""

    def __init__(self, env: GymEnv, seed: int, max_steps: int, stream: str = "evaluation") -> None:
        self._env = GymBatch([env], seed, stream)
        self._max_steps, self._warned = max_steps, False

    def run(
        self, policy: Policy, episodes: int, interrupted: Callable[[], bool] = lambda: False
    ) -> Evaluation | None:
        """The results, or None if `interrupted` turned true on the way."""
        result = Evaluation([], [])
        for episode in range(episodes):
            inputs = policy.observe(self._env.reset(episode), None)
            memory, total, length, ended = policy.initial_memory(1), 0.0, 0, False
            while not ended and length < self._max_steps:
                if interrupted():
                    return None
                decision = policy.act(inputs, memory, length, "greedy")
                step = self._env.step(decision.actions, restart=False)
                inputs, memory = policy.observe(step.final, inputs), decision.memory
                total, length = total + float(mean_reward(step)[0]), length + 1
                ended = step.terminated[0] or step.truncated[0]
            if not ended and not self._warned:
                self._warned = True
                notice(
                    f"an evaluation episode was cut after eval_max_steps={self._max_steps} steps. "
                    "If the task has no time limit, set max_episode_steps."
                )
            result.returns.append(total)
            result.lengths.append(length)
        return result
