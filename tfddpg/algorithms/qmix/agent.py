"""How the agent of QMIX and VDN is put together."""

from tfddpg.algorithms.qmix.config import VDNConfig
from tfddpg.algorithms.qmix.learner import QMIXLearner
from tfddpg.algorithms.qmix.policy import QMIXPolicy
from tfddpg.parts import EnvSpec, OffPolicyAgent, replay_agent

make_policy = QMIXPolicy


def make_agent(
    spec: EnvSpec, config: VDNConfig, learner: type[QMIXLearner] = QMIXLearner
) -> OffPolicyAgent:
    """The agents' networks, the mixer, their targets and a replay."""
    policy = QMIXPolicy(spec, config)
    return replay_agent(config, policy, learner(config, policy))
