"""Behaviour cloning's one loss."""

from tfddpg.algorithms.bc.config import BCConfig
from tfddpg.algorithms.bc.policy import BCPolicy
from tfddpg.parts import Adam, Batch, Learner, Loss, Update, tf, weighted_mean


def cloning_loss(policy: BCPolicy, batch: Batch) -> Loss:
    """The squared error of the continuous actions, plus the cross-entropy of the choices."""
    head, seen = policy.head, batch.observation
    output, logged = policy.network(seen, training=True), head.from_vector(batch.action, seen)
    error = tf.reduce_sum(tf.square(policy.values_of(output) - logged["values"]), axis=-1)
    log_p, _ = head.evaluate(output, None, seen, logged)
    loss = weighted_mean(error - log_p, batch.weight)
    return Loss(loss, {"loss/actor": loss})


class BCLearner(Learner):
    """Supervised learning of the logged actions."""

    def __init__(self, config: BCConfig, policy: BCPolicy) -> None:
        self._policy, self.networks = policy, policy.network
        adam = Adam(self.networks.weights, config.learning_rate, max_grad_norm=config.max_grad_norm)
        self.optimisers = {"actor_adam": adam}

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update."""
        loss = self.optimisers["actor_adam"].minimise(lambda: cloning_loss(self._policy, batch))
        return Update(loss.metrics)
