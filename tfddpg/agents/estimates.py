"""An agent's values, for a user who asks."""

import numpy as np

from tfddpg.agents.learner import Learner
from tfddpg.agents.policy import BasePolicy
from tfddpg.core.errors import InputError
from tfddpg.core.spaces import Arrays
from tfddpg.nn.weights import Tensors
from tfddpg.ops.normalisers import RewardNormaliser
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested


class LearnerEstimates:
    """Compiles a learner's `values` and `q_values`, where it has them."""

    def __init__(
        self, policy: BasePolicy, learner: Learner, rewards: RewardNormaliser | None
    ) -> None:
        self._title = policy.config.title
        self.has_memory = learner.has_memory or bool(policy.config.encoder_memory)

        def compiled(name: str) -> Nested:
            def estimate(inputs: Tensors, *action: tf.Tensor) -> tf.Tensor:
                value = getattr(learner, name)(policy.normalise(inputs), *action)
                return rewards.restore_units(value) if rewards else value

            return Nested(estimate, name)

        self._functions = {n: compiled(n) for n in ("values", "q_values") if hasattr(learner, n)}

    def _call(self, name: str, *arguments: object) -> np.ndarray:
        if name not in self._functions:
            other = f" Use {next(iter(self._functions))}." if self._functions else ""
            raise InputError(f"{self._title} has no {name}.{other}")
        estimates: np.ndarray = self._functions[name](*arguments)
        return estimates

    def values(self, inputs: Arrays) -> np.ndarray:
        """[B] or [B, players]."""
        return self._call("values", inputs)

    def q_values(self, inputs: Arrays, action: np.ndarray) -> np.ndarray:
        """[B] or [B, players]."""
        return self._call("q_values", inputs, action)
