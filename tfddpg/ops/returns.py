"""Returns and value targets."""

from tfddpg.ops.backend import tf


def n_step(
    reward: tf.Tensor, terminated: tf.Tensor, length: tf.Tensor, *, gamma: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """The known part of an n-step target (Sutton & Barto 2018, chapter 7).

    The target is `total + discount * value(state after step length - 1)`.

    Args:
        reward: [N, B] rewards of consecutive steps.
        terminated: [B] bool. Whether the task ended at step `length - 1`. A time limit is not an
            end: it only shortens `length`.
        length: [B] int32, from 1 to N. How many of the steps belong to the same episode.
        gamma: Discount per step.

    Returns:
        `total` and `discount`, each [B].
    """
    steps = reward.shape[0]
    powers = tf.constant([gamma**k for k in range(steps + 1)], tf.float32)
    inside = tf.range(steps)[:, None] < length
    total = tf.reduce_sum(tf.where(inside, powers[:-1, None] * reward, 0.0), axis=0)
    return total, tf.where(terminated, 0.0, tf.gather(powers, length))


def running_returns(
    carried: tf.Tensor, reward: tf.Tensor, first: tf.Tensor, *, gamma: float
) -> tf.Tensor:
    """Discounted sums of the rewards so far, whose spread sets the scale of rewards.

    Args:
        carried: [B] the sum before step 0.
        reward: [T, B].
        first: [T, B] bool. The sum starts again at this step.

    Returns:
        [T, B] the sum after each step.
    """

    def step(total: tf.Tensor, now: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        return tf.where(now[1], 0.0, gamma * total) + now[0]

    return tf.scan(step, (reward, first), initializer=carried)
