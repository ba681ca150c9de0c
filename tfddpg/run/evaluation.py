"""Playing whole episodes without exploration."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfddpg.core.errors import notice
from tfddpg.core.interfaces import Policy
from tfddpg.envs.gym_batch import GymBatch
from tfddpg.envs.source import GymEnv, tensor_form
from tfddpg.run.episodes import mean_reward

if TYPE_CHECKING:
    from tfddpg.envs.tensor_batch import TensorBatch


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
    """Plays the same episodes each time, from seeds that training never uses.

    An environment written in TensorFlow plays them all at once.
    """

    def __init__(
        self, env: GymEnv, episodes: int, seed: int, max_steps: int, stream: str = "evaluation"
    ) -> None:
        self._env: GymBatch | TensorBatch
        if form := tensor_form(env):
            from tfddpg.envs import tensor_batch

            self._env = tensor_batch.TensorBatch(form[0], episodes, form[1], seed, stream)
        else:
            self._env = GymBatch([env], seed, stream)
        self._rounds, self._max_steps, self._warned = episodes // self._env.size, max_steps, False

    def run(
        self, policy: Policy, interrupted: Callable[[], bool] = lambda: False
    ) -> Evaluation | None:
        """The results, or None if `interrupted` turned true on the way."""
        result, size = Evaluation([], []), self._env.size
        for episode in range(self._rounds):
            inputs = policy.observe(self._env.reset(episode), None)
            memory, going = policy.initial_memory(size), np.ones(size, bool)
            totals, lengths = np.zeros(size), np.zeros(size, np.int64)
            for tick in range(self._max_steps):
                if interrupted():
                    return None
                decision = policy.act(inputs, memory, tick, "greedy")
                step = self._env.step(decision.actions, restart=False)
                totals += going * mean_reward(step)
                lengths += going
                going &= ~(step.terminated | step.truncated)
                if not going.any():
                    break
                inputs, memory = policy.observe(step.scene, inputs), decision.memory
            if going.any() and not self._warned:
                self._warned = True
                notice(
                    f"an evaluation episode was cut after eval_max_steps={self._max_steps} steps. "
                    "If the task has no time limit, set max_episode_steps."
                )
            result.returns.extend(totals.tolist())
            result.lengths.extend(lengths.tolist())
        return result
