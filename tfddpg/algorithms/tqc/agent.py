"""How TQC's agent is put together. Its policy is SAC's."""

from tfddpg.algorithms.sac.agent import make_policy as make_policy
from tfddpg.algorithms.sac.networks import Actor
from tfddpg.algorithms.sac.policy import SACPolicy
from tfddpg.algorithms.tqc.config import TQCConfig
from tfddpg.algorithms.tqc.learner import TQCLearner
from tfddpg.algorithms.tqc.networks import QuantileCritics
from tfddpg.parts import (
    EnvSpec,
    OffPolicyAgent,
    Preprocessor,
    WithTarget,
    action_size,
    replay_agent,
)


def make_agent(
    spec: EnvSpec, config: TQCConfig, learner: type[TQCLearner] = TQCLearner
) -> OffPolicyAgent:
    """The actor, the critics and a replay."""
    shape = Preprocessor.of(spec.solo, config), action_size(spec.solo.action)
    online, target = (QuantileCritics(*shape, config) for _ in range(2))
    critic = WithTarget(online, target, config.critic_learning_rate or config.learning_rate, config)
    policy = SACPolicy(spec, config, Actor(spec.solo, config, online.encoder))
    return replay_agent(config, policy, learner(config, policy, critic))
