"""Running statistics that standardise observations and scale rewards."""

import numpy as np

from tfddpg.ops.returns import running_returns
from tfddpg.runtime.backend import tf

CLIP = 10.0
EPSILON = 1e-8


class RunningMeanStd:
    """The mean and variance of all the rows seen, merged batch by batch (Chan et al. 1979).

    Columns that are kept `apart` each have their own `valid` flags, and so their own count. So do
    `members`, which add an axis after the first to the rows and the flags.
    """

    def __init__(self, size: int, *, apart: bool = False, members: int | None = None) -> None:
        shape = [members, size] if members else [size]
        self.count = tf.Variable(tf.zeros(shape if apart else shape[:-1], tf.float64), False)
        self.mean = tf.Variable(tf.zeros(shape, tf.float64), trainable=False)
        self.variance = tf.Variable(tf.ones(shape, tf.float64), trainable=False)
        self.variables = {"count": self.count, "mean": self.mean, "variance": self.variance}

    def update(self, rows: tf.Tensor, valid: tf.Tensor) -> None:
        """Take in the rows of [N, size] that the [N] bool `valid` marks."""
        rows, weight = tf.cast(rows, tf.float64), tf.cast(valid, tf.float64)
        weight = tf.reshape(weight, [*rows.shape[:-1], -1])
        new = tf.reduce_sum(weight, axis=0)
        divisor = tf.maximum(new, 1.0)
        mean = tf.reduce_sum(weight * rows, axis=0) / divisor
        variance = tf.reduce_sum(weight * (rows - mean) ** 2, axis=0) / divisor
        share = new / tf.maximum(tf.reshape(self.count, new.shape) + new, 1.0)
        gap = mean - self.mean
        self.variance.assign(
            (1 - share) * self.variance + share * variance + share * (1 - share) * gap**2
        )
        self.mean.assign_add(share * gap)
        self.count.assign_add(tf.reshape(new, self.count.shape))

    def mean_and_spread(self) -> np.ndarray:
        """[2, size] on the host."""
        return np.stack([self.mean.numpy(), np.sqrt(self.variance.numpy())])

    def shift_and_scale(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Float32 `mean` and `1 / standard deviation`."""
        scale = tf.math.rsqrt(self.variance + EPSILON)
        return tf.cast(self.mean, tf.float32), tf.cast(scale, tf.float32)

    def standardise(self, rows: tf.Tensor) -> tf.Tensor:
        """Rows in standard deviations from the mean, clipped to 10."""
        shift, scale = self.shift_and_scale()
        return tf.clip_by_value((rows - shift) * scale, -CLIP, CLIP)


class ImageNormaliser:
    """One mean and variance for all the pixels of an image."""

    def __init__(self) -> None:
        self.moments = RunningMeanStd(1)

    def update(self, images: tf.Tensor, valid: tf.Tensor) -> None:
        """Take in those of [N, C, H, W] images that the [N] bool `valid` marks."""
        pixels = images.shape[1:].num_elements()
        flags = tf.broadcast_to(valid[:, None], [images.shape[0], pixels])
        self.moments.update(tf.reshape(images, [-1, 1]), tf.reshape(flags, [-1]))

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        """Two standard deviations to each side of the mean become 0 and 1."""
        return 0.5 + 0.25 * self.moments.standardise(images)


class RewardNormaliser:
    """Divides rewards by the standard deviation of the discounted return so far.

    The players of a team each count as one of `envs`, and have one scale between them.

    Args:
        clips: Whether a result beyond 10 is clipped. If not, the scale keeps them all within it.
    """

    def __init__(self, envs: int, gamma: float, *, clips: bool = True) -> None:
        self.moments = RunningMeanStd(1)
        self.carried = tf.Variable(tf.zeros([envs]), trainable=False)
        self._gamma = gamma
        self._largest = None if clips else tf.Variable(0.0, trainable=False)
        self.variables = self.moments.variables | ({} if clips else {"largest": self._largest})

    def note_sizes(self, reward: tf.Tensor) -> None:
        """Make room for these rewards."""
        if self._largest is not None:
            self._largest.assign(tf.maximum(self._largest, tf.reduce_max(tf.abs(reward))))

    def _scale(self) -> tf.Tensor:
        scale = self.moments.shift_and_scale()[1][0]
        return (
            scale
            if self._largest is None
            else scale / tf.maximum(1.0, scale * self._largest / CLIP)
        )

    def update(self, reward: tf.Tensor, first: tf.Tensor, valid: tf.Tensor) -> None:
        """Take in [T, B] rewards, or [T, B, players], with [T, B] flags."""
        if reward.shape.rank == 3:
            first, valid = (tf.repeat(x, reward.shape[2], axis=1) for x in (first, valid))
            reward = tf.reshape(reward, first.shape)
        returns = running_returns(self.carried.read_value(), reward, first, gamma=self._gamma)
        self.carried.assign(returns[-1])
        self.note_sizes(reward)
        self.moments.update(tf.reshape(returns, [-1, 1]), tf.reshape(valid, [-1]))

    def __call__(self, reward: tf.Tensor) -> tf.Tensor:
        """Scaled rewards. They are not shifted: that would change the task."""
        return tf.clip_by_value(reward * self._scale(), -CLIP, CLIP)

    def restore_units(self, value: tf.Tensor) -> tf.Tensor:
        """A value that was learnt from scaled rewards, in the task's own units."""
        return value / self._scale()


class RewardStandardiser(RewardNormaliser):
    """Gives the rewards themselves a running mean of 0 and a variance of 1, without clipping."""

    def update(self, reward: tf.Tensor, first: tf.Tensor, valid: tf.Tensor) -> None:
        valid = tf.repeat(valid, reward.shape[2], axis=1)
        self.moments.update(tf.reshape(reward, [-1, 1]), tf.reshape(valid, [-1]))

    def __call__(self, reward: tf.Tensor) -> tf.Tensor:
        shift, scale = self.moments.shift_and_scale()
        return (reward - shift[0]) * scale[0]

    def restore_units(self, value: tf.Tensor) -> tf.Tensor:
        """The mean is added for a task that goes on for ever, so this is too much near an end."""
        shift, scale = self.moments.shift_and_scale()
        return value / scale[0] + shift[0] / max(1 - self._gamma, 1e-4)
