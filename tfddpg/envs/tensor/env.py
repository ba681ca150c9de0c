"""The interface of an environment written in TensorFlow, and its view as a Gymnasium one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from tfddpg.core.masks import MASK_KEY
from tfddpg.core.seeding import drawn_episode
from tfddpg.core.spec import SOLO

if TYPE_CHECKING:
    from tfddpg.core.records import Observations
    from tfddpg.envs.tensor.batch import TensorBatch
    from tfddpg.ops.keys import Key


class TensorFlowEnv(ABC):
    """A batch of environments as pure functions, which compile into the training program.

    A state is a tensor, or a dict or tuple of tensors, each with the batch as its first axis.
    Methods keep nothing on `self`, and take all their random numbers from `key`.

    Attributes:
        observation_space, action_space: Gymnasium spaces, of one environment.
        max_episode_steps: The time limit, which tfddpg counts itself.
        name: What presets, logs and messages call it. By default, its class.
    """

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    max_episode_steps: int | None = None
    name: str | None = None

    @property
    def tfddpg_name(self) -> str:
        """`name`, with its default worked out."""
        return self.name or type(self).__name__

    @abstractmethod
    def reset(self, key: Key) -> Any:
        """The first states of `key.size` episodes."""

    @abstractmethod
    def step(self, state: Any, action: Any, key: Key) -> tuple[Any, ...]:
        """The next state, the [B] reward, [B] terminated, and optionally a dict of [B] numbers.

        If the task itself can cut an episode short, [B] truncated comes before that dict.
        """

    def observe(self, state: Any) -> Any:
        """The observations, nested as their space is. By default they are the state."""
        return state

    def action_masks(self, state: Any) -> Any:
        """[B, options] which actions are legal. By default all are."""
        return None

    def to_gymnasium(self, max_episode_steps: int | None = None) -> gym.Env[Any, Any]:
        """One such environment for any Gymnasium tool. tfddpg still compiles it, if unwrapped."""
        limit = max_episode_steps or self.max_episode_steps
        return gym.wrappers.TimeLimit(GymView(self), limit) if limit else GymView(self)


class GymView(gym.Env[Any, Any]):
    """A `TensorFlowEnv` stepped from Python, with no time limit."""

    def __init__(self, inner: TensorFlowEnv) -> None:
        self.inner, self.tfddpg_name = inner, inner.tfddpg_name
        for space in ("observation_space", "action_space"):
            setattr(self, space, getattr(inner, space, None))
        self.batch: TensorBatch | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        from tfddpg.envs.tensor.batch import TensorBatch

        super().reset(seed=seed)
        self.batch = self.batch or TensorBatch(self.inner, 1, None, 0, needs=None)
        return self._seen(self.batch.reset(drawn_episode(self.np_random)))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.batch is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        space = self.batch.spec.solo.action
        parts = space.split(action, "action")
        leaves = {n: leaf.read(parts[n], "action")[None, None] for n, leaf in space.leaves.items()}
        step = self.batch.step({SOLO: leaves})
        observation, info = self._seen(step.final)
        info |= {key: float(values[0]) for key, values in step.extras.items()}
        ended, cut = bool(step.terminated[0]), bool(step.truncated[0])
        return observation, float(step.reward[SOLO][0, 0]), ended, cut, info

    def _seen(self, observations: Observations) -> tuple[Any, dict[str, Any]]:
        assert self.batch
        view = observations.views[SOLO]
        leaves = {name: array[0, 0] for name, array in view.observation.items()}
        info = {} if view.legal is None else {MASK_KEY: view.legal[0, 0].astype(np.int8)}
        return self.batch.spec.solo.observation.join(leaves), info
