"""How TD3+BC's agent is put together. Its policy and networks are TD3's."""

from tfddpg.algorithms.ddpg import agent as ddpg
from tfddpg.algorithms.td3bc.config import TD3BCConfig
from tfddpg.algorithms.td3bc.learner import TD3BCLearner
from tfddpg.parts import EnvSpec, OfflineAgent

make_policy = ddpg.make_policy


def make_agent(
    spec: EnvSpec, config: TD3BCConfig, learner: type[TD3BCLearner] = TD3BCLearner
) -> OfflineAgent:
    """The actor, the critics, and room for the log."""
    return OfflineAgent(config, *ddpg.policy_and_learner(spec, config, learner, config.n_critics))
