"""A policy for learning from a replay: it acts at random until the warm-up is over."""

from typing import TYPE_CHECKING, Any

from tfddpg.agents.actor_policy import ActorPolicy
from tfddpg.core.errors import require_members
from tfddpg.core.records import PolicyOutput
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.network import Network
from tfddpg.ops.arrays import Array, ops_for

#: [B, A] actions as vectors, and the memory that follows them.
Choice = tuple[Array, Arrays]


class WarmUpPolicy(ActorPolicy):
    """A subclass writes `choose(inputs, memory, tick, mode)`, which gives a `Choice`.

    The first `learning_starts` actions are uniform, if the settings ask for that. A decision
    records the `action` as a vector.
    """

    if TYPE_CHECKING:

        def choose(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Choice: ...

    def __init__(self, spec: EnvSpec, config: Any, network: Network) -> None:
        require_members(self, ["choose"], "The policy")
        super().__init__(spec, config, network)
        self._warm_up_steps = config.learning_starts if config.warms_up_at_random else 0

    def decide(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> PolicyOutput:
        """A random legal action, or the one that `choose` gives."""
        head, example = self.head, next(iter(inputs.values()))
        xp, envs = ops_for(example), example.shape[0]

        def at_random() -> Choice:
            scores = head.noise("uniform", head.size, tick, envs, "warmup")
            return head.to_vector(head.from_vector(scores, inputs)), memory

        def own() -> Choice:
            return self.choose(inputs, memory, tick, mode)

        if mode == "train" and self._warm_up_steps:
            action, after = xp.cond(self.steps(tick, envs) < self._warm_up_steps, at_random, own)
        else:
            action, after = own()
        return self.output(head.from_vector(action, inputs), {"action": action}, after)
