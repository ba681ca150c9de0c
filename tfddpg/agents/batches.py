"""From a trajectory or a replay's sample to the batch that a loss takes."""

from tfddpg.agents.learner import Batch
from tfddpg.agents.policy import BasePolicy
from tfddpg.core.records import Trajectory, under
from tfddpg.data.rollout import as_rows
from tfddpg.nn.weights import Tensors
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.augment import random_shift
from tfddpg.ops.keys import key
from tfddpg.ops.returns import n_step
from tfddpg.runtime.backend import tf


def batch_of(
    sample: Tensors, policy: BasePolicy, update: tf.Tensor, gamma: float | tf.Tensor
) -> Batch:
    """Sum the rewards of each n-step window, normalise the observations, and shift the images."""
    config = policy.config

    def observation(side: str) -> Tensors:
        inputs = policy.normalise(under(side, sample))
        for name in policy.preprocessor.images if config.random_shift else ():
            shift_key = key(config.seed, f"shift/{side}/{name}", update)
            inputs[name] = random_shift(inputs[name], config.random_shift, shift_key)
        return inputs

    def summed(steps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return n_step(steps, sample["terminated"], sample["length"], gamma=gamma)

    reward, discount = summed(sample["reward"])
    extras = {name: summed(steps)[0] for name, steps in under("extras", sample).items()}
    now, later = observation("inputs"), observation("next_inputs")
    weight = tf.cast(sample["valid"], tf.float32) * sample.get("weight", 1.0)
    return Batch(now, sample["action"], reward, discount, later, weight, extras)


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
