"""How DQN's agent is put together."""

from tfddpg.algorithms.dqn.config import DQNConfig
from tfddpg.algorithms.dqn.learner import DQNLearner
from tfddpg.algorithms.dqn.policy import DQNPolicy
from tfddpg.parts import EnvSpec, OffPolicyAgent, replay_agent

make_policy = DQNPolicy


def make_agent(
    spec: EnvSpec, config: DQNConfig, learner: type[DQNLearner] = DQNLearner
) -> OffPolicyAgent:
    """The Q network, its target and a replay."""
    policy = DQNPolicy(spec, config)
    return replay_agent(config, policy, learner(config, policy))
