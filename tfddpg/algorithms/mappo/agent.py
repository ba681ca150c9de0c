"""How MAPPO's agent is put together."""

from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.algorithms.mappo.learner import MAPPOLearner
from tfddpg.algorithms.mappo.policy import MAPPOPolicy
from tfddpg.parts import EnvSpec, OnPolicyAgent

make_policy = MAPPOPolicy


def make_agent(
    spec: EnvSpec, config: MAPPOConfig, learner: type[MAPPOLearner] = MAPPOLearner
) -> OnPolicyAgent:
    """The actors and the critics."""
    policy = MAPPOPolicy(spec, config)
    return OnPolicyAgent(config, policy, learner(config, policy))
