"""Looking inside the learning of an on-policy `Eager`."""

from tfddpg.agents.learner import Minibatch
from tfddpg.algorithms.ppo import losses as ppo_losses


def prepared_minibatch(run):
    """The next rollout of an on-policy `Eager` as one minibatch."""
    (data, valid, _), _ = run.agent._prepare(run.rollout())
    return Minibatch(data, valid, 0)


def entropy_of(run, steps):
    """What a PPO run's loss takes for the entropy at each of its prepared steps."""
    return ppo_losses.evaluate(run.agent.policy, run.agent.learner.critic, steps).entropy
