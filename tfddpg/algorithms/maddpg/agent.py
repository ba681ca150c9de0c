"""How MADDPG's agent is put together."""

from tfddpg.algorithms.maddpg.config import MADDPGConfig
from tfddpg.algorithms.maddpg.learner import MADDPGLearner
from tfddpg.algorithms.maddpg.policy import MADDPGPolicy
from tfddpg.parts import EnvSpec, OffPolicyAgent

make_policy = MADDPGPolicy


def make_agent(
    spec: EnvSpec, config: MADDPGConfig, learner: type[MADDPGLearner] = MADDPGLearner
) -> OffPolicyAgent:
    """The actors, the critics and a replay."""
    policy = MADDPGPolicy(spec, config)
    return OffPolicyAgent(config, policy, learner(config, policy))
