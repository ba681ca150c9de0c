"""How an off-policy agent decides: at random while it warms up, and by its policy afterwards."""

from collections.abc import Callable

from tfddpg.algorithms.shared.off_policy_config import OffPolicyConfig
from tfddpg.core.records import Decision
from tfddpg.core.seeding import share
from tfddpg.core.spaces import Arrays, Space
from tfddpg.core.spec import SOLO
from tfddpg.nn.inputs import LEGAL
from tfddpg.ops.actions import ILLEGAL, action_codec
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.noise import Noise

#: [B, A] actions, in [-1, 1] or one-hot, and the memory that follows them.
Choice = tuple[Array, Arrays]


class WarmUp:
    """Uniform actions for the first `learning_starts` steps, if the settings ask for them."""

    def __init__(self, space: Space, config: OffPolicyConfig) -> None:
        self._actions = action_codec(space)
        self._uniform = Noise(config.seed, "warmup", self._actions.size, "uniform")
        self._steps = config.learning_starts if config.warms_up_at_random else 0

    def decide(
        self, inputs: Arrays, memory: Arrays, tick: Array, mode: str, own: Callable[[], Choice]
    ) -> Decision:
        """A random legal action, or the policy's `own`."""
        example = next(iter(inputs.values()))
        xp, size = ops_for(example), example.shape[0]

        def at_random() -> Choice:
            scores = self._uniform.at(tick, size)
            if LEGAL in inputs:
                scores = xp.where(inputs[LEGAL], scores, ILLEGAL)
            return self._actions.nearest(scores), memory

        if mode == "train" and self._steps:
            action, after = xp.cond(share.steps(tick, size) < self._steps, at_random, own)
        else:
            action, after = own()
        return Decision({SOLO: self._actions.to_env(action)}, {"action": action}, after)
