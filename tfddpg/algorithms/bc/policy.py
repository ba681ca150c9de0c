"""The policy of behaviour cloning: a number for each value of the Boxes, a softmax for a choice."""

from tfddpg.algorithms.bc.config import BCConfig
from tfddpg.core.spaces import Arrays
from tfddpg.ops.actions import squashed_by_tanh
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.parts import (
    ActorPolicy,
    EnvSpec,
    Network,
    PolicyOutput,
    Preprocessor,
    Tensors,
    action_size,
)


class BCPolicy(ActorPolicy):
    """It learns no spread for continuous actions, so only its choices are ever drawn."""

    def __init__(self, spec: EnvSpec, config: BCConfig) -> None:
        shape = Preprocessor.of(spec.solo, config), config, action_size(spec.solo.action)
        super().__init__(spec, config, Network("actor", *shape, output_bound=config.output_init))
        self._squashes = squashed_by_tanh(spec.solo.action, config.squash_output)

    def values_of(self, output: Array) -> Array:
        """The continuous actions among the network's outputs."""
        values = self.head.split(output)[0]
        return ops_for(values).tanh(values) if self._squashes else values

    def decide(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> PolicyOutput:
        """Choose actions."""
        results, explore = self.run(inputs, memory), mode != "greedy"
        drawn = self.head.sample(results, inputs, tick, explore, noise=lambda: 0.0)
        if self.head.boxes.size:
            drawn["values"] = self.values_of(results["output"])
        return self.output(drawn, drawn, memory)

    def distribution(self, inputs: Tensors, memory: Tensors) -> Tensors:
        return self.head.describe(self.run(inputs, memory)["output"], None, inputs)
