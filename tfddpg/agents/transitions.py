"""A trajectory's steps as a learner takes them."""

from tfddpg.agents.learner import Batch
from tfddpg.agents.policy import BasePolicy
from tfddpg.core.records import Trajectory
from tfddpg.data.rollout import as_rows
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.runtime.backend import tf


def rewards_of(trajectory: Trajectory, policy: BasePolicy) -> Array:
    """[T, B], or for several agents [T, B, players]. For arrays and tensors."""
    xp, spec = ops_for(trajectory.valid), policy.spec
    reward = xp.concat([trajectory.reward[group.name] for group in spec.groups])
    if getattr(policy.config, "team_reward", None) == "sum":
        reward = xp.concat([xp.sum(reward, -1)[..., None]] * len(spec.players))
    return reward if spec.team else reward[..., 0]


def transitions(trajectory: Trajectory, policy: BasePolicy) -> Batch:
    """Single steps, with each tensor [T, B, ...]."""
    action = policy.action_vector(as_rows(trajectory.record))
    return Batch(
        policy.normalise(trajectory.observation),
        tf.reshape(action, [*trajectory.valid.shape, -1]),
        rewards_of(trajectory, policy),
        tf.where(trajectory.terminated, 0.0, float(policy.config.gamma)),
        policy.normalise(trajectory.next_observation),
        tf.cast(trajectory.valid, tf.float32),
        dict(trajectory.extras),
    )
