"""`Env_Wrapper`: an environment whose observations are its last few, in one row."""

from typing import Any

import numpy as np

from tfddpg.ports.classes.arguments import require_whole


class Env_Wrapper:
    """Observations are [1, history_length * size], oldest first, with zeros before the first.

    `reset` and `step` give their results in the form that the environment has, old or new. All
    else, its spaces too, is the environment's own.
    """

    def __init__(self, env: Any, history_length: int) -> None:
        self.env, (self.history_length,) = env, require_whole(history_length=history_length)
        self._history: np.ndarray | None = None

    def __getattr__(self, name: str) -> Any:
        if name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def _after(self, observation: Any) -> np.ndarray:
        new = np.asarray(observation, np.float32).reshape(1, -1)
        if self._history is None:
            self._history = np.zeros((1, self.history_length * new.size), np.float32)
        self._history = np.concatenate([self._history[:, new.size :], new], axis=1)
        return self._history.copy()

    def reset(self, **options: Any) -> Any:
        """Begin an episode."""
        result, self._history = self.env.reset(**options), None
        if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict):
            return self._after(result[0]), result[1]
        return self._after(result)

    def step(self, action: Any) -> tuple[Any, ...]:
        """Take an action."""
        observation, *rest = self.env.step(action)
        return self._after(observation), *rest
