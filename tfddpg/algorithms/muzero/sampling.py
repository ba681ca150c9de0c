"""Actions that are too many to list, of which a search takes samples (Hubert et al. 2021).

The policy is a Gaussian over the Boxes, clipped to their bounds, and a softmax for each choice. Its
output has the means, the spreads, and then the logits. It is fitted to the search's weighted
samples, whose likelihood depends only on their mean, their mean square and the share of each
option. So those are all that is stored as a target, in the same order.
"""

import numpy as np

from tfddpg.core.spaces import Space
from tfddpg.ops.actions import BoxActions, Choices
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf

#: The least and the most standard deviation, on actions from -1 to 1.
_SPREADS = 0.1, 1.0
#: A mean may pass a bound, so that tanh need not saturate to reach it.
_REACH = 1.2
#: Every other sample is drawn this much wider, as in EfficientZero V2 (Wang et al. 2024).
_WIDER = 2.0


class Sampler:
    """An action is a vector: the values of the Boxes, and then a one-hot for each choice.

    Attributes:
        size: The length of an action.
        outputs: That of the policy's output, and of its target.
    """

    def __init__(self, space: Space, count: int) -> None:
        self.count, self._boxes, self._choices = count, BoxActions(space).size, Choices(space)
        self.size = self._boxes + self._choices.size
        self.outputs = self.size + self._boxes

    def _read(self, output: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        mean, spread, logits = tf.split(output, [self._boxes, self._boxes, -1], axis=-1)
        least, most = _SPREADS
        return _REACH * tf.tanh(mean), least + (most - least) * tf.sigmoid(spread), logits

    def noise(self, key: Key) -> tf.Tensor:
        """[B, count, size] what makes the samples differ. The first is the likeliest action."""
        widths = np.where(np.arange(self.count) % 2, 1, _WIDER).astype(np.float32)
        widths[0] = 0
        normal = key.normal([self.count, self._boxes])
        gumbel = key.gumbel([self.count, self._choices.size])
        return widths[:, None] * tf.concat([normal, gumbel], axis=-1)

    def actions(self, output: tf.Tensor, noise: tf.Tensor, legal: tf.Tensor | None) -> tf.Tensor:
        """[B, size] samples, for one row of `noise` each, among the `legal` options if given."""
        mean, spread, logits = self._read(output)
        parts = [tf.clip_by_value(mean + spread * noise[:, : self._boxes], -1.0, 1.0)]
        if self._choices.size:
            scores = logits + noise[:, self._boxes :]
            table = self._choices.table(scores, True if legal is None else legal)
            parts.append(self._choices.one_hot(tf.argmax(table, axis=-1)))
        return tf.concat(parts, axis=-1)

    def at_random(self, key: Key, legal: tf.Tensor | None) -> tf.Tensor:
        """[B, size] legal actions, each as likely as any other."""
        drawn = key.uniform([self.size], -1.0, 1.0)
        picks = self.actions(tf.zeros([key.size, self.outputs]), drawn, legal)[:, self._boxes :]
        return tf.concat([drawn[:, : self._boxes], picks], axis=-1)

    def target(self, samples: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """[B, outputs] from [B, count, size] samples, and their [B, count] shares."""
        values = samples[..., : self._boxes]
        each = tf.concat([values, tf.square(values), samples[..., self._boxes :]], axis=-1)
        return tf.reduce_sum(weights[..., None] * each, axis=1)

    def loss(self, output: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """[B] minus the log-likelihood of the samples behind a target, but for a constant.

        Each number's term is weighed by its spread (Seitzer et al. 2022), or a policy that has
        narrowed would outweigh the model's other losses.
        """
        mean, spread, logits = self._read(output)
        first, second, shares = tf.split(target, [self._boxes, self._boxes, -1], axis=-1)
        squared_error = second - 2 * first * mean + tf.square(mean)
        each = squared_error / (2 * tf.square(spread)) + tf.math.log(spread)
        loss = tf.reduce_sum(tf.stop_gradient(spread) * each, axis=-1)
        if self._choices.size:
            log_p = self._choices.untable(tf.nn.log_softmax(self._choices.table(logits, True)))
            loss -= tf.reduce_sum(shares * log_p, axis=-1)
        return loss
