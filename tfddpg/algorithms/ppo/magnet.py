"""The magnet of magnetic mirror descent (Sokota et al. 2023): a slow copy of the actor."""

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.algorithms.ppo.losses import Steps
from tfddpg.algorithms.ppo.networks import make_actor
from tfddpg.algorithms.ppo.policy import PPOPolicy
from tfddpg.core.records import prefixed
from tfddpg.parts import as_rows, soft_update, tf


class Magnet:
    """A pull towards it damps the circles of self-play. It follows, so it moves no equilibrium.

    Attributes:
        weights, variables: Its state, for the learner's.
    """

    def __init__(self, policy: PPOPolicy, config: PPOConfig) -> None:
        self._policy, self._rate = policy, config.magnet_rate
        self._actor = make_actor(policy.spec.solo, config)
        self._has_begun = tf.Variable(False, trainable=False)
        self.weights = prefixed("magnet", self._actor.variables)
        self.variables = {"magnet_has_begun": self._has_begun}

    def follow(self) -> None:
        """Move towards the actor. The first move is all the way, since it may have been loaded."""
        share = tf.where(self._has_begun, self._rate, 1.0)
        soft_update(self._actor.variables, self._policy.network.variables, share)
        self._has_begun.assign(True)

    def log_chances(self, steps: Steps) -> tf.Tensor:
        """[L, N, choices, widest]. A GRU starts from the actor's states."""
        actor, observation = self._actor, as_rows(steps.observation)
        state = steps.record["state"][0] if actor.gru else None
        results = actor.forward(actor.encoder(observation), state=state, first=steps.first)
        table = self._policy.log_chances(results, observation)
        return tf.reshape(table, [*steps.first.shape, *table.shape[1:]])
