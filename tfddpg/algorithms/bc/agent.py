"""How behaviour cloning's agent is put together."""

from tfddpg.algorithms.bc.config import BCConfig
from tfddpg.algorithms.bc.learner import BCLearner
from tfddpg.algorithms.bc.policy import BCPolicy
from tfddpg.parts import EnvSpec, OfflineAgent

make_policy = BCPolicy


def make_agent(
    spec: EnvSpec, config: BCConfig, learner: type[BCLearner] = BCLearner
) -> OfflineAgent:
    """The actor, and room for the log."""
    policy = BCPolicy(spec, config)
    return OfflineAgent(config, policy, learner(config, policy))
