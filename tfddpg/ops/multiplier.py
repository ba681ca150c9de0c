"""A Lagrange multiplier under PID control (Stooke et al. 2020), with no units to tune."""

from tfddpg.ops.returns import running_returns
from tfddpg.runtime.backend import tf

#: Training aims at this share of the limit. At the limit itself, half of all runs would end above.
AIM = 0.6
#: The gains. An error is the mean cost over the aim, less 1, and counts up to `MOST_ERROR`.
PROPORTIONAL, DERIVATIVE, MOST_ERROR = 0.25, 0.25, 3.0
#: The multiplier is `UNIT * (exp(control) - 1)`, so that it finds small and large prices alike.
UNIT, MOST_CONTROL = 0.1, 6.0
#: The mean cost is taken over at least about so many episodes.
FEWEST_EPISODES = 4.0


def settling_time(updates: tf.Tensor) -> tf.Tensor:
    """The updates in which an error of 1 adds 1 to the integral. They grow, so a run settles."""
    return 30 * tf.sqrt(updates + 2000)


class Multiplier:
    """Follows the total cost of training episodes, and sets the price of cost.

    Its clock counts updates, since those are what a policy answers a price by.
    """

    def __init__(self, limit: float, envs: int) -> None:
        self._aim = max(AIM * limit, 1e-30)
        names = "cost", "episodes", "updates", "integral", "earlier_error", "price"
        self.variables = {name: tf.Variable(0.0, trainable=False) for name in names}
        for name in "total", "length":  # of the episodes in progress
            self.variables[name] = tf.Variable(tf.zeros([envs]), trainable=False)
        self.price = self.variables["price"]

    def _before_each_step(self, name: str, amounts: tf.Tensor, first: tf.Tensor) -> tf.Tensor:
        carried = self.variables[name].read_value()
        sums = running_returns(carried, amounts, first, gamma=1.0)
        self.variables[name].assign(sums[-1])
        return tf.concat([carried[None], sums[:-1]], axis=0)

    def update(
        self, cost: tf.Tensor, first: tf.Tensor, valid: tf.Tensor, updates: tf.Tensor
    ) -> None:
        """Take in [T, B] steps, after the learner has made so many `updates` in all."""
        own, updates = self.variables, tf.cast(updates, tf.float32)
        totals = self._before_each_step("total", tf.where(valid, cost, 0.0), first)
        lengths = self._before_each_step("length", tf.cast(valid, tf.float32), first)
        ended = tf.cast(first & (lengths > 0), tf.float32)
        passed = (updates - own["updates"]) / settling_time(updates)
        own["updates"].assign(updates)

        fewest = tf.minimum(own["episodes"], FEWEST_EPISODES)
        older = tf.maximum(own["episodes"] * tf.exp(-4 * passed), fewest)
        episodes = own["episodes"].assign(older + tf.reduce_sum(ended))
        mean = (older * own["cost"] + tf.reduce_sum(ended * totals)) / tf.maximum(episodes, 1.0)
        own["cost"].assign(mean)

        error = tf.minimum(mean / self._aim - 1, MOST_ERROR)
        integral = tf.clip_by_value(own["integral"] + passed * error, 0.0, MOST_CONTROL)
        rise = error - own["earlier_error"]
        own["integral"].assign(integral)
        own["earlier_error"].assign_add((1 - tf.exp(-passed)) * rise)
        control = integral + PROPORTIONAL * error + DERIVATIVE * tf.nn.relu(rise)
        self.price.assign(UNIT * tf.math.expm1(tf.clip_by_value(control, 0.0, MOST_CONTROL)))
