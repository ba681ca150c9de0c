"""How TD3's agent is put together. Its policy is DDPG's."""

from tfddpg.algorithms.ddpg import agent as ddpg
from tfddpg.algorithms.td3.config import TD3Config
from tfddpg.algorithms.td3.learner import TD3Learner
from tfddpg.parts import EnvSpec, OffPolicyAgent

make_policy = ddpg.make_policy


def make_agent(
    spec: EnvSpec, config: TD3Config, learner: type[TD3Learner] = TD3Learner
) -> OffPolicyAgent:
    """The actor, the critics and a replay."""
    return ddpg.make_agent(spec, config, learner, config.n_critics)
