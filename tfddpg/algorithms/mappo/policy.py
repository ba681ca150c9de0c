"""MAPPO's policy: for each agent, a Gaussian over its Boxes and a softmax for each choice."""

import numpy as np

from tfddpg.agents.action_head import swap
from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.team import flags
from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.algorithms.mappo.networks import TeamNetworks
from tfddpg.core.records import PolicyOutput, prefixed
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.team_inputs import ACTING
from tfddpg.nn.weights import Tensors
from tfddpg.runtime.backend import tf


class MAPPOPolicy(BasePolicy):
    """A decision records, under each group's name, what was drawn, its `log_p`, and the GRUs'
    `state` from before the step.

    The memory of an agent that is not acting is cleared, so one that joins starts afresh.
    """

    def __init__(self, spec: EnvSpec, config: MAPPOConfig) -> None:
        self.team_preprocessor = preprocessor = config.preprocessor(spec)
        self.actors = TeamNetworks("actor", preprocessor, config)
        encoders = self.actors.encoders
        super().__init__(
            spec,
            config,
            preprocessor,
            encoders.blocks,
            convolves=encoders.convolves,
            scaled=config.scale_actions,
        )
        self.has_memory |= config.recurrent

    def initial_memory(self, size: int) -> Arrays:
        return {
            f"{name}/state": np.zeros((size, self.heads[name].players, own.state_size), "float32")
            for name, own in self.actors.groups.items()
            if own.state_size
        }

    def _run(self, inputs: Tensors, memory: Tensors) -> dict[str, Tensors]:
        states = {name.removesuffix("/state"): swap(x) for name, x in memory.items()}
        return self.actors(self.normalise(inputs), states)

    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> PolicyOutput:
        """Choose actions."""
        actions, record, after = {}, dict(memory), {}
        for name, results in self._run(inputs, memory).items():
            head = self.heads[name]
            drawn = head.sample(results, inputs, tick, mode != "greedy")
            actions[name] = head.to_env(drawn)
            drawn["log_p"], _ = head.evaluate(
                results["output"], results.get("log_std"), inputs, drawn
            )
            record |= prefixed(name, {key: swap(x) for key, x in drawn.items()})
            if memory:
                acting = flags(inputs, name, ACTING)[..., None]
                after[f"{name}/state"] = swap(results["state"] * acting)
        return PolicyOutput(actions, record, after)

    def distribution(self, inputs: Tensors, memory: Tensors) -> Tensors:
        found: Tensors = {}
        for name, results in self._run(inputs, memory).items():
            found |= self.heads[name].describe(results["output"], results.get("log_std"), inputs)
        return found
