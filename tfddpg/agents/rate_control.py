"""How fast a learner learns, as something that a league can steer from outside."""

from tfddpg.nn.weights import counter
from tfddpg.runtime.backend import tf


class RateControl:
    """The factor is no part of a learner's state: whoever sets it keeps it.

    Attributes:
        factor: On every learning rate.
        rollouts: How many have been learnt from, which is what schedules go by.
    """

    def __init__(self) -> None:
        self.factor, self.rollouts = tf.Variable(1.0, trainable=False), counter()
