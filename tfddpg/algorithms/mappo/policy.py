"""MAPPO's policy: for each agent, a Gaussian over its Boxes and a softmax for each choice."""

from tfddpg.agents.action_head import swap
from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.core.records import prefixed
from tfddpg.parts import EnvSpec, PolicyOutput, TeamPolicy, Tensors, tf


class MAPPOPolicy(TeamPolicy):
    """A decision records, under each group's name, what was drawn, its `log_p`, and the GRUs'
    `state` from before the step.

    Attributes:
        needs_the_mover: Whether players who take turns would answer one observation differently.
    """

    def __init__(self, spec: EnvSpec, config: MAPPOConfig) -> None:
        super().__init__(spec, config, scaled=config.scale_actions)
        alike = len(spec.groups) == 1 and config.share_policy and not config.identify_agents
        self.needs_the_mover = spec.turns and len(spec.players) > 1 and not alike

    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> PolicyOutput:
        """Choose actions."""
        (by_group, after), actions, record = self.run(inputs, memory), {}, dict(memory)
        for name, results in by_group.items():
            head = self.heads[name]
            drawn = head.sample(results, inputs, tick, mode != "greedy")
            actions[name] = head.to_env(drawn)
            drawn["log_p"], _ = head.evaluate(
                results["output"], results.get("log_std"), inputs, drawn
            )
            record |= prefixed(name, {key: swap(x) for key, x in drawn.items()})
        return PolicyOutput(actions, record, after)

    def distribution(self, inputs: Tensors, memory: Tensors) -> Tensors:
        found: Tensors = {}
        for name, results in self.run(inputs, memory)[0].items():
            found |= self.heads[name].describe(results["output"], results.get("log_std"), inputs)
        return found
