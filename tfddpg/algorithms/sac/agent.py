"""How SAC's agent is put together."""

from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.algorithms.sac.learner import SACLearner
from tfddpg.algorithms.sac.networks import Actor
from tfddpg.algorithms.sac.policy import SACPolicy
from tfddpg.core.masks import option_counts
from tfddpg.parts import (
    EnvSpec,
    OffPolicyAgent,
    Preprocessor,
    action_size,
    make_critic,
    replay_agent,
)


def make_policy(spec: EnvSpec, config: SACConfig) -> SACPolicy:
    """The actor alone."""
    return SACPolicy(spec, config, Actor(spec.solo, config, None))


def make_agent(
    spec: EnvSpec, config: SACConfig, learner: type[SACLearner] = SACLearner
) -> OffPolicyAgent:
    """The actor, the critics and a replay."""
    preprocessor, space = Preprocessor.of(spec.solo, config), spec.solo.action
    critic = make_critic(
        preprocessor,
        action_size(space),
        config,
        config.n_critics,
        options=option_counts(space),
    )
    policy = SACPolicy(spec, config, Actor(spec.solo, config, critic.online.encoder))
    return replay_agent(config, policy, learner(config, policy, critic))
