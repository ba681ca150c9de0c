"""`cost_limit` for every algorithm: a price on cost, which changes only what the learner is paid.

A learner with a Q function is paid `r - price * c`, worked out as each batch is drawn, so that
function is the critic of costs too. One that learns from rollouts is paid
`r - price * (c + gamma V(s') - V(s))`, where V is a cost critic. Summed along an episode, that is
the reward's advantage less the price times the cost's, which is what Lagrangian methods follow.
"""

from functools import partial
from typing import Any

from tfddpg.agents.learner import Rollout
from tfddpg.agents.policy import BasePolicy
from tfddpg.core.records import prefixed
from tfddpg.data.rollout import as_rows
from tfddpg.nn.layers import MLP
from tfddpg.nn.optimiser import Adam, Loss
from tfddpg.nn.weights import Scope, Tensors
from tfddpg.ops.losses import weighted_mean
from tfddpg.ops.multiplier import Multiplier
from tfddpg.ops.normalisers import ReturnRange, RewardNormaliser
from tfddpg.ops.returns import advantages
from tfddpg.runtime.backend import tf
from tfddpg.runtime.loops import repeat

WIDTHS, LEARNING_RATE, LAMBDA = (64, 64), 1e-3, 0.95


def _normaliser(config: Any, envs: int) -> RewardNormaliser:
    if largest := config.largest_scaled_return:
        return ReturnRange(envs, config.gamma, largest)
    return RewardNormaliser(envs, config.gamma, robust=True)


class CostLimit:
    """That on one key of `info`. Costs are scaled as rewards are, so a price has no unit.

    Args:
        raw_rewards: Whether the learner is paid in the task's own units.
    """

    def __init__(self, key: str, config: Any, players: int, raw_rewards: bool) -> None:
        self.key, envs = key, config.num_envs
        self.multiplier = Multiplier(config.cost_limit[key], envs)
        self.scaled = _normaliser(config, envs)
        self._rewards = _normaliser(config, envs * players) if raw_rewards else None
        self.variables = prefixed("multiplier", self.multiplier.variables)
        for name, own in ("cost_moments", self.scaled), ("reward_moments", self._rewards):
            self.variables |= (
                prefixed(name, own.variables | {"carried": own.carried}) if own else {}
            )

    def track(self, steps: Tensors, updates: tf.Tensor) -> None:
        """Take in [T, B] steps, as the columns of a replay, after so many `updates` in all."""
        cost, valid = steps[f"extras/{self.key}"], steps["valid"]
        self.multiplier.update(cost, steps["first"], valid, updates)
        self.scaled.update(cost, steps[self.scaled.boundary], valid)
        if self._rewards:
            self._rewards.update(steps["reward"], steps[self._rewards.boundary], valid)

    def charged(self, reward: tf.Tensor, cost: tf.Tensor) -> tf.Tensor:
        """Rewards less the price of scaled costs. In a team, all pay it."""
        charge = self.multiplier.price * cost
        charge = self._rewards.restore_units(charge) if self._rewards else charge
        return reward - (charge if reward.shape.rank == charge.shape.rank else charge[..., None])

    def metrics(self) -> dict[str, float]:
        """What the controller sees and does now."""
        own = self.multiplier.variables
        return {f"limit/{self.key}/{name}": float(own[name].numpy()) for name in ("cost", "price")}


class CostCritic:
    """V(s) in a limit's scaled costs, which stores its weights. It sees numbers, and no images."""

    def __init__(self, limit: CostLimit, config: Any, policy: BasePolicy) -> None:
        self._limit, self._config, columns = limit, config, policy.preprocessor.columns
        self._seen, scope = list(policy.preprocessor.vectors), Scope(config.seed, "cost_critic")
        size = 1 + sum(tf.TensorShape(columns[name].shape).num_elements() for name in self._seen)
        self._network = MLP(scope, size, WIDTHS, 1, config, output_bound=1e-3)
        self._adam = Adam(scope.blocks, LEARNING_RATE)
        limit.variables |= scope.blocks | prefixed("adam", self._adam.variables)

    def _values(self, observation: Tensors) -> tf.Tensor:
        """[T, B], from inputs with those first axes."""
        shape = next(iter(observation.values())).shape[:2]
        parts = [tf.reshape(observation[name], [*shape, -1]) for name in self._seen]
        rows = as_rows(tf.concat([tf.ones([*shape, 1]), *parts], axis=2))
        return tf.reshape(self._network(rows), shape)

    def charged(self, rollout: Rollout) -> tf.Tensor:
        """The rewards less the price of its TD errors. It then learns from the rollout."""
        value, then = map(self._values, (rollout.observation, rollout.next_observation))
        cost, ends = self._limit.scaled(rollout.extras[self._limit.key]), rollout.terminated
        advantage = partial(
            advantages, cost, value, then, ends, rollout.last, gamma=self._config.gamma
        )
        target, weight = value + advantage(lam=LAMBDA), tf.cast(rollout.valid, tf.float32)

        def loss() -> Loss:
            error = target - self._values(rollout.observation)
            return Loss(weighted_mean(*as_rows((tf.square(error), weight))))

        repeat(self._config.n_epochs, lambda: self._adam.minimise(loss).value, tf.constant(0.0))
        return self._limit.charged(rollout.reward, advantage(lam=0.0))
