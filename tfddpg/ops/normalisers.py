"""Running statistics that standardise observations and scale rewards."""

from collections.abc import Mapping

import numpy as np

from tfddpg.ops.returns import running_returns
from tfddpg.runtime.backend import tf

CLIP = 10.0
#: What Stable-Baselines3 adds to each variance. It hides whatever varies by less than 1e-4.
EPSILON = 1e-8
#: A robust variance is at least this share of the squared mean, which is float32's own precision.
_PRECISION, _TINY = 1e-14, 1e-36
_NONE_YET = -1e39
#: How far a value that has occurred only once may lie beyond all others: a sensor's in their
#: range, and a reward in their size. A task may well pay one thing far more than all else.
_SENSOR_REACH, _REWARD_REACH = 10.0, 100.0


class TwoLargest:
    """The largest and the second largest value so far. A single outlier cannot move the second."""

    def __init__(self, shape: list[int]) -> None:
        self.values = tf.Variable(tf.fill([2, *shape], tf.constant(_NONE_YET, tf.float64)), False)

    def update(self, rows: tf.Tensor, valid: tf.Tensor) -> tf.Tensor:
        """Take in the valid ones of float64 [N, *shape] rows, and give the second largest."""
        none = tf.constant(_NONE_YET, tf.float64)
        known = tf.concat([self.values, tf.where(valid, rows, none)], axis=0)
        first = tf.reduce_max(known, axis=0)
        is_first = tf.equal(known, first)
        recurs = tf.reduce_sum(tf.cast(is_first, tf.int32), axis=0) > 1
        second = tf.where(recurs, first, tf.reduce_max(tf.where(is_first, none, known), axis=0))
        self.values.assign(tf.stack([first, second]))
        return second


class RunningMeanStd:
    """The mean and variance of all the rows seen, merged batch by batch (Chan et al. 1979).

    Columns that are kept `apart` each have their own `valid` flags, and so their own count. So do
    `members`, which add an axis after the first to the rows and the flags.

    Args:
        scale_free: Whether it standardises values of any size alike. It then gives zeros until it
            has seen some.
    """

    def __init__(
        self,
        size: int,
        *,
        apart: bool = False,
        members: int | None = None,
        scale_free: bool = False,
    ) -> None:
        shape, self._scale_free = [members, size] if members else [size], scale_free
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

    def statistics(self) -> dict[str, np.ndarray]:
        """The `mean` and the `std`, on the host."""
        return {"mean": self.mean.numpy(), "std": np.sqrt(self.variance.numpy())}

    def _squared_unit(self) -> tf.Tensor:
        return self.variance

    def shift_and_scale(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Float32 `mean` and `1 / standard deviation`."""
        if self._scale_free:
            scale = tf.math.rsqrt(self._squared_unit() + _PRECISION * self.mean**2 + _TINY)
            scale *= tf.sign(tf.reshape(self.count, [*self.mean.shape[:-1], -1]))
        else:
            scale = tf.math.rsqrt(self.variance + EPSILON)
        return tf.cast(self.mean, tf.float32), tf.cast(scale, tf.float32)

    def standardise(self, rows: tf.Tensor) -> tf.Tensor:
        """Rows in standard deviations from the mean, clipped to 10."""
        shift, scale = self.shift_and_scale()
        return tf.clip_by_value((rows - shift) * scale, -CLIP, CLIP)


class RobustMeanStd(RunningMeanStd):
    """It is free of scale, and a single outlier, which would leave a sensor flat, hardly counts.

    Args:
        span: The most that all of a sensor's values may span once they are standardised. One that
            seldom moves, such as a contact, would otherwise drown all the others whenever it does.
    """

    def __init__(self, size: int, *, members: int | None = None, span: float | None = None) -> None:
        self._span = span
        super().__init__(size, members=members, scale_free=True)
        self._ends = TwoLargest([2, *self.mean.shape])
        self.variables["ends"] = self._ends.values

    def _squared_unit(self) -> tf.Tensor:
        if not self._span:
            return self.variance
        extent = tf.maximum(tf.reduce_sum(self._ends.values[1], axis=0), 0.0)
        return tf.maximum(self.variance, tf.square(extent / self._span))

    def statistics(self) -> dict[str, np.ndarray]:
        """Also the `low` and the `high` that were seen, each but for one outlier, if any were."""
        high, minus_low = self._ends.values.numpy()[1]
        seen = {"low": -minus_low, "high": high} if (high >= -minus_low).all() else {}
        return super().statistics() | seen

    def update(self, rows: tf.Tensor, valid: tf.Tensor) -> None:
        """The first two rows only begin the range, since either could be the outlier."""
        rows = tf.cast(rows, tf.float64)
        ends = self._ends.update(tf.stack([rows, -rows], axis=1), valid[:, None, ..., None])
        high, low = ends[0], -ends[1]
        reach = _SENSOR_REACH * (high - low)
        has_range = tf.reduce_all(reach >= 0, axis=-1)
        super().update(tf.clip_by_value(rows, low - reach, high + reach), valid & has_range)


class ImageNormaliser:
    """One mean and variance for all the pixels of an image."""

    def __init__(self, *, scale_free: bool) -> None:
        self.moments = RunningMeanStd(1, scale_free=scale_free)

    def update(self, images: tf.Tensor, valid: tf.Tensor) -> None:
        """Take in those of [N, C, H, W] images that the [N] bool `valid` marks."""
        pixels = images.shape[1:].num_elements()
        flags = tf.broadcast_to(valid[:, None], [images.shape[0], pixels])
        self.moments.update(tf.reshape(images, [-1, 1]), tf.reshape(flags, [-1]))

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        """Two standard deviations to each side of the mean become 0 and 1."""
        return 0.5 + 0.25 * self.moments.standardise(images)


class _PixelMoments(RunningMeanStd):
    def _squared_unit(self) -> tf.Tensor:
        """With the mean over all pixels added, or one that hardly changes would be blown up."""
        return self.variance + tf.reduce_mean(self.variance)


class PixelNormaliser(ImageNormaliser):
    """A mean and a variance for each of an image's so many values. Players share them."""

    def __init__(self, size: int) -> None:
        self.moments, self._size = _PixelMoments(size, scale_free=True), size

    def update(self, images: tf.Tensor, valid: tf.Tensor) -> None:
        rows = tf.reshape(images, [-1, self._size])
        self.moments.update(rows, tf.repeat(valid, rows.shape[0] // valid.shape[0]))

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        rows = tf.cast(tf.reshape(images, [-1, self._size]), tf.float32)
        return tf.reshape(super().__call__(rows), [-1, *images.shape[1:]])


class RewardNormaliser:
    """Divides rewards by the standard deviation of the discounted return so far.

    The players of a team each count as one of `envs`, and have one scale between them.

    Args:
        robust: Whether the scale suits rewards of any size, and keeps all within 10 but for a
            single outlier. If not, whatever lies beyond 10 is clipped.
    """

    #: The column of flags that `update` takes.
    boundary = "first"
    _clip = CLIP

    def __init__(self, envs: int, gamma: float, *, robust: bool = False) -> None:
        self.moments = RunningMeanStd(1)
        self.carried = tf.Variable(tf.zeros([envs]), trainable=False)
        self._gamma, self._logged = gamma, 0.0
        self._sizes = TwoLargest([]) if robust else None
        self.variables = self.moments.variables | (
            {"largest": self._sizes.values} if self._sizes else {}
        )

    def admit(self, reward: tf.Tensor) -> tf.Tensor:
        """Make room for these rewards, and give them as they are to count in the deviation."""
        if not self._sizes:
            return reward
        second = self._sizes.update(tf.reshape(tf.cast(tf.abs(reward), tf.float64), [-1]), True)
        reach = tf.cast(_REWARD_REACH * tf.maximum(second, 0.0), tf.float32)
        return tf.clip_by_value(reward, -reach, reach)

    def _reach(self) -> tf.Tensor:
        """The first reward that is not 0 is no outlier, since there is nothing beside it."""
        assert self._sizes
        second = self._sizes.values[1]
        return tf.where(second > 0, _REWARD_REACH * second, tf.constant(np.inf, tf.float64))

    def _scale(self) -> tf.Tensor:
        if not self._sizes:
            return self.moments.shift_and_scale()[1][0]
        largest = tf.minimum(self._sizes.values[0], self._reach())
        unit = tf.maximum(self._unit(largest), _TINY)
        return tf.cast(tf.where(largest > 0, 1 / unit, 1.0), tf.float32)

    def _unit(self, largest_reward: tf.Tensor) -> tf.Tensor:
        return tf.maximum(tf.sqrt(self.moments.variance[0]), largest_reward / CLIP)

    def update_from_log(self, rows: Mapping[str, np.ndarray]) -> None:
        """Take in the next rows of a log, and leave the environments' sums as they are."""
        paid, returns = np.asarray(self.admit(rows["reward"])).tolist(), []
        restarts = rows["first"] & (self.boundary == "first")
        for now, restart, ended in zip(paid, restarts, rows["terminated"], strict=True):
            returns.append(now + (0.0 if restart else self._gamma * self._logged))
            self._logged = 0.0 if ended else returns[-1]
        self._take(tf.constant(returns), rows["valid"])

    def _take(self, returns: tf.Tensor, valid: tf.Tensor) -> None:
        self.moments.update(tf.reshape(returns, [-1, 1]), tf.reshape(valid, [-1]))

    def update(self, reward: tf.Tensor, first: tf.Tensor, valid: tf.Tensor) -> None:
        """Take in [T, B] rewards, or [T, B, players], with [T, B] flags."""
        if reward.shape.rank == 3:
            first, valid = (tf.repeat(x, reward.shape[2], axis=1) for x in (first, valid))
            reward = tf.reshape(reward, first.shape)
        reward = self.admit(reward)
        returns = running_returns(self.carried.read_value(), reward, first, gamma=self._gamma)
        self.carried.assign(returns[-1])
        self._take(returns, valid)

    def __call__(self, reward: tf.Tensor) -> tf.Tensor:
        """Scaled rewards. They are not shifted: that would change the task."""
        if self._sizes:
            reach = tf.cast(self._reach(), tf.float32)
            reward = tf.clip_by_value(reward, -reach, reach)
        return tf.clip_by_value(reward * self._scale(), -self._clip, self._clip)

    def restore_units(self, value: tf.Tensor | float) -> tf.Tensor:
        """A value that was learnt from scaled rewards, in the task's own units."""
        return value / self._scale()


class ReturnRange(RewardNormaliser):
    """Scales rewards so that the largest discounted return so far has the given `size`.

    A value looks beyond a time limit, so only a true end starts a sum again.
    """

    boundary = "terminated"

    def __init__(self, envs: int, gamma: float, size: float) -> None:
        super().__init__(envs, gamma, robust=True)
        self._size = self._clip = size
        self._largest = tf.Variable(0.0, dtype=tf.float64, trainable=False)
        self.variables = {"largest": self.variables["largest"], "largest_return": self._largest}

    def update(self, reward: tf.Tensor, first: tf.Tensor, valid: tf.Tensor) -> None:
        """Take in [T, B] rewards. The flags in the place of `first` are those of `terminated`."""
        reward, ended = tf.where(valid, self.admit(reward), 0.0), first
        begins = tf.concat([tf.zeros_like(ended[:1]), ended[:-1]], axis=0)
        returns = running_returns(self.carried.read_value(), reward, begins, gamma=self._gamma)
        self.carried.assign(tf.where(ended[-1], 0.0, returns[-1]))
        self._take(returns, valid)

    def _take(self, returns: tf.Tensor, valid: tf.Tensor) -> None:
        largest = tf.cast(tf.reduce_max(tf.abs(returns)), tf.float64)
        self._largest.assign(tf.maximum(self._largest, largest))

    def _unit(self, largest_reward: tf.Tensor) -> tf.Tensor:
        return tf.maximum(self._largest, largest_reward) / self._size


class RewardStandardiser(RewardNormaliser):
    """Gives the rewards themselves a running mean of 0 and a variance of 1, without clipping."""

    def update(self, reward: tf.Tensor, first: tf.Tensor, valid: tf.Tensor) -> None:
        valid = tf.repeat(valid, reward.shape[2], axis=1)
        self.moments.update(tf.reshape(reward, [-1, 1]), tf.reshape(valid, [-1]))

    def __call__(self, reward: tf.Tensor) -> tf.Tensor:
        shift, scale = self.moments.shift_and_scale()
        return (reward - shift[0]) * scale[0]

    def restore_units(self, value: tf.Tensor | float) -> tf.Tensor:
        """The mean is added for a task that goes on for ever, so this is too much near an end."""
        shift, scale = self.moments.shift_and_scale()
        return value / scale[0] + shift[0] / max(1 - self._gamma, 1e-4)
