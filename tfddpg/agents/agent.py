"""What the off-policy and the on-policy agents share: auxiliaries, metrics and stored state."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfddpg.agents.auxiliaries import Auxiliaries
from tfddpg.agents.batches import rewards_of
from tfddpg.agents.estimates import LearnerEstimates
from tfddpg.agents.learner import Batch, Update
from tfddpg.agents.limits import CostLimit
from tfddpg.agents.metrics import Metrics
from tfddpg.agents.policy import BasePolicy
from tfddpg.core.errors import require_members
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import CORRECTION_KEY, Chunks, Trajectory, prefixed
from tfddpg.nn.team_inputs import ACTING
from tfddpg.nn.weights import VariableState, counter
from tfddpg.ops.arrays import HOST, Array, ops_for
from tfddpg.ops.normalisers import ReturnRange, RewardNormaliser, RewardStandardiser
from tfddpg.ops.products import mixed_precision
from tfddpg.runtime.backend import tf
from tfddpg.runtime.devices import stays_outside_loops


def _reward_normaliser(config: Any, players: int) -> RewardNormaliser | None:
    envs = config.num_envs * players
    if largest := getattr(config, "largest_scaled_return", 0):
        return ReturnRange(envs, config.gamma, largest)
    if getattr(config, "standardize_rewards", False):
        return RewardStandardiser(0, config.gamma)
    if getattr(config, "normalize_rewards", False):
        return RewardNormaliser(envs, config.gamma, robust=config.robust_normalizers)
    return None


class BaseAgent:
    """A policy and its learner. A subclass decides what each update is given.

    Args:
        needed: The learner's members that the subclass calls.

    Attributes:
        outside_xla: Whether updates are plain graphs, as those that convolve are on a CPU.
        counters: The subclass's own variables, which are stored with the optimisers.
    """

    def __init__(
        self, config: Any, policy: BasePolicy, learner: Any, needed: Sequence[str]
    ) -> None:
        require_members(learner, ["optimisers", *needed], "The learner")
        self.config, self.policy, self.learner = config, policy, learner
        self.rollout_length: int = getattr(config, config.rollout_setting)
        self.outside_xla = stays_outside_loops(policy.convolves or learner.convolves)
        self.runs_in_graph = not (policy.preprocessor.images or self.outside_xla)
        self.counters: dict[str, tf.Variable] = {}
        self.reward_normaliser = _reward_normaliser(config, len(policy.spec.players))
        if self.reward_normaliser and not isinstance(self.reward_normaliser, RewardStandardiser):
            self.counters["running_return"] = self.reward_normaliser.carried
        if getattr(config, "team_reward", None) == "shared":
            self.counters["unequal_rewards"] = counter()
        players, raw = len(policy.spec.players), self.reward_normaliser is None
        self.limits = [CostLimit(key, config, players, raw) for key in sorted(config.limits)]
        self.auxiliaries = Auxiliaries(config, policy, learner)
        self.estimates = LearnerEstimates(policy, learner, self.reward_normaliser)
        self._metrics = Metrics()

    def scale_learning_rates(self, factor: tf.Variable) -> None:
        """Have a variable multiply all of the learner's rates. Call it before the first update."""
        for optimiser in self.learner.optimisers.values():
            for adam in optimiser.adams:
                adam.factors.append(factor)

    def _rewards_of(self, trajectory: Trajectory) -> Array:
        """[T, B], or for several agents [T, B, players]. For arrays and tensors."""
        reward = self._shared(trajectory, rewards_of(trajectory, self.policy))
        if (size := trajectory.extras.get(CORRECTION_KEY)) is None:
            return reward
        size = ops_for(size).clip(size if self.policy.spec.team else size[..., 0], 0.0, np.inf)
        return reward - self.config.penalty_factor * size

    def _shared(self, trajectory: Trajectory, reward: Array) -> Array:
        if (unequal := self.counters.get("unequal_rewards")) is None:
            return reward
        xp, groups = ops_for(trajectory.valid), self.policy.spec.groups
        acting = xp.concat([trajectory.observation[f"{group.name}/{ACTING}"] for group in groups])
        weight = xp.cast(acting, "float32")
        common = (xp.sum(weight * reward, -1) / xp.clip(xp.sum(weight, -1), 1.0, np.inf))[..., None]
        differs = acting & (abs(reward - common) > 1e-5 * abs(common))
        count = unequal.assign_add(xp.sum(xp.reshape(xp.cast(differs, "int64"), (-1,)), 0))
        is_shared = count.numpy() == 0 if xp is HOST else count == 0
        return xp.where(~acting & is_shared, common, reward)

    def _update_learner(self, batch: Callable[[], Batch], *arguments: Any) -> Update:
        """The learner's update, in the graph. The auxiliaries' losses are given the `batch`."""
        with self.auxiliaries.training(batch), mixed_precision(self.config.mixed_precision):
            update: Update = self.learner.update(*arguments)
        return update

    def learn(self, trajectory: Trajectory) -> None:
        """Do one iteration's learning."""
        self._learn(self.auxiliaries.add_rewards_on_host(trajectory))

    def learn_in_graph(self, trajectory: Trajectory) -> tf.Tensor:
        """The same for a trajectory of tensors. `read_report` takes the vector that it gives."""
        return self._learn_graph(self.auxiliaries.add_rewards(trajectory))

    def read_report(self, report: np.ndarray) -> None:
        """Read the metrics. The weights have stayed on the device."""
        self.policy.outdate()
        self._read_numbers(report.tolist())

    def _with_weights(self, graph: Callable[..., tf.Tensor]) -> Callable[..., list[tf.Tensor]]:
        """A graph that learns, which then also gives what the host needs to act. See `_read`."""
        return lambda *given: self.policy.report(graph(*given))

    def _read(self, report: Sequence[np.ndarray]) -> None:
        self._read_numbers(self.policy.read_report(report))

    def _learn(self, trajectory: Trajectory) -> None:
        raise NotImplementedError

    def _learn_graph(self, trajectory: Trajectory) -> tf.Tensor:
        raise NotImplementedError

    def _read_numbers(self, numbers: list[float]) -> None:
        raise NotImplementedError

    def metrics(self) -> dict[str, float]:
        """Means since the last call."""
        prices = {tag: x for limit in self.limits for tag, x in limit.metrics().items()}
        return self._metrics.read() | self.auxiliaries.metrics() | prices

    def parts(self) -> dict[str, Stateful]:
        """The policy, the other weights, the optimisers and any auxiliaries."""
        learner, in_policy = self.learner, self.policy.variables
        weights = {name: x for name, x in learner.weights.items() if name not in in_policy}
        if self.reward_normaliser:
            weights |= prefixed("reward_moments", self.reward_normaliser.variables)
        state = {**learner.variables, **self.counters}
        for name, optimiser in learner.optimisers.items():
            state |= prefixed(name, optimiser.variables)
        parts: dict[str, Stateful] = {
            "policy": self.policy,
            "weights": VariableState(weights),
            "optimiser": VariableState(state),
        }
        if self.limits:
            named = (prefixed(str(n), limit.variables) for n, limit in enumerate(self.limits))
            parts["limits"] = VariableState({name: x for own in named for name, x in own.items()})
        return parts | self.auxiliaries.parts()

    def chunks(self) -> Chunks:
        """None, unless a subclass has a replay."""
        return {}


class RateControl:
    """The factor is no part of a learner's state: whoever sets it keeps it.

    Attributes:
        factor: On every learning rate.
        rollouts: How many have been learnt from, which is what schedules go by.
    """

    def __init__(self) -> None:
        self.factor, self.rollouts = tf.Variable(1.0, trainable=False), counter()
