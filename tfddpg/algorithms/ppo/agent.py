"""How PPO's agent is put together."""

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.algorithms.ppo.learner import PPOLearner
from tfddpg.algorithms.ppo.policy import PPOPolicy
from tfddpg.parts import EnvSpec, OnPolicyAgent

make_policy = PPOPolicy


def make_agent(
    spec: EnvSpec, config: PPOConfig, learner: type[PPOLearner] = PPOLearner
) -> OnPolicyAgent:
    """The actor and the critic."""
    policy = PPOPolicy(spec, config)
    return OnPolicyAgent(config, policy, learner(config, policy))
