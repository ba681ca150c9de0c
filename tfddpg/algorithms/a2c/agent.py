"""How A2C's agent is put together. Its policy and networks are PPO's."""

from tfddpg.algorithms.a2c.config import A2CConfig
from tfddpg.algorithms.a2c.learner import A2CLearner
from tfddpg.algorithms.ppo import agent as ppo
from tfddpg.parts import EnvSpec, OnPolicyAgent

make_policy = ppo.make_policy


def make_agent(
    spec: EnvSpec, config: A2CConfig, learner: type[A2CLearner] = A2CLearner
) -> OnPolicyAgent:
    """The actor and the critic."""
    return ppo.make_agent(spec, config, learner)
