"""How DDPG's agent is put together."""

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.algorithms.ddpg.learner import DDPGLearner
from tfddpg.algorithms.ddpg.networks import Actor, make_actor
from tfddpg.algorithms.ddpg.policy import DDPGPolicy
from tfddpg.parts import (
    EnvSpec,
    OffPolicyAgent,
    Preprocessor,
    action_size,
    make_critic,
    replay_agent,
)


def make_policy(spec: EnvSpec, config: DDPGConfig) -> DDPGPolicy:
    """The actor alone."""
    actor = Actor(Preprocessor.of(spec.solo, config), action_size(spec.solo.action), config)
    return DDPGPolicy(spec, config, actor)


def policy_and_learner(
    spec: EnvSpec, config: DDPGConfig, learner: type[DDPGLearner], critics: int
) -> tuple[DDPGPolicy, DDPGLearner]:
    """The actor, so many Q functions, and a learner of that class."""
    preprocessor, actions = Preprocessor.of(spec.solo, config), action_size(spec.solo.action)
    critic = make_critic(preprocessor, actions, config, critics)
    actor = make_actor(preprocessor, actions, config, critic)
    policy = DDPGPolicy(spec, config, actor.online)
    return policy, learner(config, actor, critic, policy.head.boxes.neutral)


def make_agent(
    spec: EnvSpec, config: DDPGConfig, learner: type[DDPGLearner] = DDPGLearner, critics: int = 1
) -> OffPolicyAgent:
    """Those, and a replay."""
    return replay_agent(config, *policy_and_learner(spec, config, learner, critics))
