"""Returns and value targets."""

from tfddpg.runtime.backend import tf


def n_step(
    reward: tf.Tensor, terminated: tf.Tensor, length: tf.Tensor, *, gamma: float | tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The known part of an n-step target (Sutton & Barto 2018, chapter 7).

    The target is `total + discount * value(state after step length - 1)`.

    Args:
        reward: [N, B] rewards of consecutive steps, or [N, B, players].
        terminated: [B] bool. Whether the task ended at step `length - 1`. A time limit is not an
            end: it only shortens `length`.
        length: [B] int32, from 1 to N. How many of the steps belong to the same episode.
        gamma: Discount per step.

    Returns:
        `total`, shaped as one step of `reward`, and the [B] `discount`.
    """
    steps = reward.shape[0]
    powers = tf.convert_to_tensor([gamma**k for k in range(steps + 1)], tf.float32)
    inside = tf.range(steps)[:, None] < length
    weight = tf.where(inside, powers[:-1, None], 0.0)
    total = tf.reduce_sum(
        (weight if reward.shape.rank == 2 else weight[..., None]) * reward, axis=0
    )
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


def advantages(
    reward: tf.Tensor,
    value: tf.Tensor,
    next_value: tf.Tensor,
    terminated: tf.Tensor,
    last: tf.Tensor,
    *,
    gamma: float,
    lam: float,
) -> tf.Tensor:
    """Generalised advantage estimates (Schulman et al. 2016).

    Args:
        reward, value: [T, B]. All arguments may have a last axis of players.
        next_value: [T, B] value of the state that a step led to, before any reset.
        terminated: [T, B] bool. The task ended, so `next_value` counts for nothing.
        last: [T, B] bool. The next row is another episode, for whichever reason.

    Returns:
        [T, B]. No reward crosses from one episode into another.
    """
    error = reward + tf.where(terminated, 0.0, gamma * next_value) - value
    decay = tf.where(last | terminated, 0.0, gamma * lam)
    return tf.scan(
        lambda later, now: now[0] + now[1] * later,
        (error, decay),
        initializer=tf.zeros_like(error[0]),
        reverse=True,
    )
