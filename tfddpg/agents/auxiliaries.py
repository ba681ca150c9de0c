"""How an agent runs the user's `Auxiliary` objects."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from tfddpg.agents.auxiliary import Auxiliary
from tfddpg.agents.batches import transitions
from tfddpg.agents.learner import Batch, Learner
from tfddpg.agents.metrics import MOST_METRICS, Metrics
from tfddpg.agents.policy import BasePolicy
from tfddpg.core.errors import InputError, brief
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import Trajectory, prefixed
from tfddpg.data.rollout import as_rows
from tfddpg.nn.keras_models import note_role
from tfddpg.nn.optimiser import Adam, Loss, Optimiser, Term
from tfddpg.nn.weights import Scope, Tensors, VariableState
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested, require_compilable

ROLE = "auxiliary"


def _instances(given: Any) -> list[Auxiliary]:
    """Objects of the agent's own, since a league has several agents."""
    made = given() if callable(given) and not isinstance(given, Auxiliary) else copy.deepcopy(given)
    if isinstance(made, list | tuple):
        return [instance for each in made for instance in _instances(each)]
    if not isinstance(made, Auxiliary) or not (hasattr(made, "loss") or hasattr(made, "reward")):
        raise InputError(
            "The auxiliary should be a tfddpg.Auxiliary with a method loss or reward, or a class "
            f"or function that makes one, but is {brief(made)}."
        )
    return [made]


class Auxiliaries:
    """There may be none, and then it adds nothing to any graph.

    Attributes:
        have_losses: Whether `training` needs its batch.
    """

    def __init__(self, config: Any, policy: BasePolicy, learner: Learner) -> None:
        self._policy, self._learner = policy, learner
        self._all = _instances(config.own_model(ROLE)) if config.auxiliary else []
        self._rewards: list[Any] = [each for each in self._all if hasattr(each, "reward")]
        self._losses: list[tuple[Any, Adam, Optimiser | None]] = []
        self._stored: dict[str, Any] = {}
        if self._all:
            self._logged, self._sums = Metrics(), tf.Variable(tf.zeros([2, MOST_METRICS]), False)
            self._on_host = Nested(lambda steps: self.add_rewards(steps).reward, "rewards")
        for number, each in enumerate(self._all):
            self._build(each, Scope(config.seed, f"{ROLE}{number}"), config)
        self.have_losses = bool(self._losses)
        if self._all and note_role(ROLE):
            self._check()

    def _build(self, each: Auxiliary, scope: Scope, config: Any) -> None:
        policy = self._policy
        each.config, each.networks = config, self._learner.networks
        each.action_size, each._preprocessor = policy.action_size, policy.preprocessor
        each._scope, each._trained, each._stored, each._log = scope, {}, self._stored, self._log
        each.build()
        if hasattr(each, "loss"):
            adam = Adam(each._trained, each.learning_rate)
            self._stored |= prefixed(f"{scope.name}_adam", adam.variables)
            self._losses.append((each, adam, self._joined_by(each)))
        if hasattr(each, "reward") and policy.spec.turns and not config.multi_agent:
            raise InputError(
                f"{type(each).__name__} gives a reward, but this game is learnt as zero-sum, so a "
                "reward for both players would cancel out. Use selfplay, or leave reward out."
            )

    def _joined_by(self, each: Auxiliary) -> Optimiser | None:
        optimisers, name = self._learner.optimisers, type(each).__name__
        if each.joins is None:
            if not each._trained:
                raise InputError(
                    f"The loss of {name} would train nothing, since it has no weights of its own. "
                    'Set joins = "actor" or "critic" to add it to the loss of that network.'
                )
            return None
        found = optimisers.get(f"{each.joins}_adam", optimisers.get("adam"))
        if each.joins not in ("actor", "critic") or found is None:
            raise InputError(
                f'{name}.joins should be None, "actor" or "critic", with an optimiser of that '
                f"network among {', '.join(optimisers)}, but is {brief(each.joins)}."
            )
        return found

    def _check(self) -> None:
        """Refuse a wrong shape, and code that cannot be compiled, before training."""
        policy, spec = self._policy, self._policy.spec
        columns = policy.preprocessor.columns.items()
        seen = {name: tf.zeros([2, *column.shape], column.dtype) for name, column in columns}
        by_agent = policy.config.acts_by_agent(spec)
        reward = tf.zeros([2, len(spec.players)] if by_agent else [2])
        ones = tf.ones([2])
        extras = dict.fromkeys(policy.config.learnt_keys, ones)
        batch = Batch(seen, tf.zeros([2, policy.action_size]), reward, ones, seen, ones, extras)
        memory = policy.initial_memory(2) if policy.config.encoder_memory else {}
        remembered = seen | {name: tf.constant(x) for name, x in memory.items()}  # as in a replay
        for each in self._rewards:
            what = f"The reward of {type(each).__name__}"
            require_compilable(partial(self._reward_of, each), what, batch)
        for each, _, _ in self._losses:
            what = f"The loss of {type(each).__name__}"
            sampled = batch._replace(observation=remembered, next_observation=remembered)
            require_compilable(partial(self._loss_of, each), what, sampled)

    # In the graph

    def _log(self, tag: str, value: tf.Tensor) -> None:
        pack = self._logged.pack
        mean = tf.reduce_mean(tf.cast(value, tf.float32))
        self._sums.assign_add(tf.stack([pack({tag: mean}), pack({tag: 1.0})]))

    def _reward_of(self, each: Any, batch: Batch) -> tf.Tensor:
        name, bonus = type(each).__name__, tf.cast(each.reward(batch), tf.float32)
        if bonus.shape not in (batch.weight.shape, batch.reward.shape):
            raise InputError(
                f"The reward of {name} should have a number for each step, shaped "
                f"{batch.reward.shape} here, but has shape {bonus.shape}."
            )
        self._log(f"intrinsic_reward/{name}", bonus)
        return bonus

    def _loss_of(self, each: Any, batch: Batch) -> tf.Tensor:
        name, loss = type(each).__name__, tf.cast(each.loss(batch), tf.float32)
        if loss.shape.rank:
            raise InputError(
                f"The loss of {name} should be one number, but has shape {loss.shape}. Take its "
                "mean, as tf.reduce_mean(batch.weight * losses) does."
            )
        self._log(f"loss/{name}", loss)
        return loss

    def add_rewards(self, trajectory: Trajectory) -> Trajectory:
        """The trajectory with the intrinsic rewards added to the task's."""
        if not self._rewards:
            return trajectory
        spec, shape = self._policy.spec, trajectory.valid.shape
        batch = as_rows(transitions(trajectory, self._policy))
        bonus = tf.zeros([*shape, len(spec.players)])
        for each in self._rewards:
            bonus += tf.reshape(self._reward_of(each, batch), [*shape, -1])
        paid: Tensors = {n: x + bonus[..., spec.places[n]] for n, x in trajectory.reward.items()}
        return trajectory._replace(reward=paid)

    @contextmanager
    def training(self, make_batch: Callable[[], Batch]) -> Iterator[None]:
        """Around an update: losses join the learner's, and the others are minimised afterwards."""
        if not self._losses:
            yield
            return
        batch = make_batch()
        for each, adam, joined in self._losses:
            if joined:
                joined.terms = [*joined.terms, Term(partial(self._loss_of, each, batch), [adam])]
        try:
            yield
        finally:
            for optimiser in self._learner.optimisers.values():
                optimiser.terms = ()
        for each, adam, joined in self._losses:
            if not joined:
                adam.minimise(partial(lambda own: Loss(self._loss_of(own, batch)), each))

    # On the host

    def add_rewards_on_host(self, trajectory: Trajectory) -> Trajectory:
        """`add_rewards` for arrays."""
        return (
            trajectory._replace(reward=self._on_host(trajectory)) if self._rewards else trajectory
        )

    def metrics(self) -> dict[str, float]:
        """Means of what has been logged since the last call. Raises `RunError` for a NaN."""
        if not self._all:
            return {}
        sums, counts = self._sums.numpy()
        self._sums.assign(tf.zeros_like(self._sums))
        self._logged.add((sums / np.maximum(counts, 1)).tolist(), 1)
        means = zip(self._logged.read().items(), counts, strict=False)
        return {tag: mean for (tag, mean), count in means if count}

    def parts(self) -> dict[str, Stateful]:
        """Their weights, their optimisers and their state, if there are any auxiliaries."""
        return {ROLE: VariableState(self._stored)} if self._all else {}
