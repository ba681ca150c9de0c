"""From a rollout to advantages, and through the epochs, in one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.algorithms.ppo.learner import Factors, PPOLearner, Steps, Targets
from tfddpg.algorithms.ppo.policy import MixedPolicy
from tfddpg.algorithms.shared.on_policy import OnPolicyAgent
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import Trajectory, prefixed
from tfddpg.core.spec import SOLO, EnvSpec
from tfddpg.data.rollout import as_rows, as_sequences, last_valid
from tfddpg.nn.weights import Saved, Tensors
from tfddpg.ops.backend import tf
from tfddpg.ops.losses import explained_variance
from tfddpg.ops.normalisers import RewardScale
from tfddpg.ops.returns import advantages

_ROLLOUT_TAGS = ("policy/updates", "value/mean", "value/explained_variance", "learning_rate")


class PPOAgent(OnPolicyAgent):
    """Acting runs the actor alone. Old log-probabilities and values are worked out here."""

    policy: MixedPolicy
    _config: PPOConfig

    def __init__(self, policy: MixedPolicy, config: PPOConfig) -> None:
        self.policy, self._config = policy, config
        self.learner = PPOLearner(policy, config)
        super().__init__([*PPOLearner.tags, *_ROLLOUT_TAGS], policy.encoder.convolves)
        self._progress = {"rollouts": self.pace.rollouts}
        self._reward_scale = self._critic_state = None
        if config.normalize_rewards:
            self._reward_scale = RewardScale(config.num_envs, config.gamma)
            self._progress["running_return"] = self._reward_scale.carried
        if config.recurrent:
            zeros = tf.zeros([config.num_envs, config.gru_size])
            self._critic_state = self._progress["critic_state"] = tf.Variable(zeros, False)
        self._sequences = config.rollout_size // config.steps_per_sequence
        self._per_batch = min(self._sequences, config.batch_size // config.steps_per_sequence)

    # In the graph

    def prepare(self, trajectory: Trajectory) -> tuple[Steps, Targets]:
        """The rollout as sequences, with the old policy's judgement and the advantages."""
        config, shape = self._config, trajectory.valid.shape
        reward, record = trajectory.reward[SOLO][..., 0], dict(trajectory.record)
        if self._reward_scale:
            self._reward_scale.update(reward, trajectory.first, trajectory.valid)
            reward = self._reward_scale(reward)
        if self._critic_state is not None:
            record["critic_state"] = self._critic_state.read_value()[None]
        steps = Steps(self.policy.normalise(trajectory.inputs), record, trajectory.first)
        old = self.learner.judge(steps)
        after = self.policy.normalise(tf.nest.map_structure(as_rows, trajectory.next_inputs))
        next_value = tf.reshape(self.learner.value(after, old.latent), shape)
        if self._critic_state is not None:
            states = tf.reshape(old.latent, [*shape, -1])
            before = record["critic_state"]
            record["critic_state"] = tf.concat([before, states[:-1]], axis=0)
            self._critic_state.assign(last_valid(states, trajectory.valid, before[0]))
        value = tf.reshape(old.value, shape)
        breaks = trajectory.first | ~trajectory.valid
        last = trajectory.truncated | tf.concat([breaks[1:], breaks[:1]], axis=0)
        advantage = advantages(
            reward,
            value,
            next_value,
            trajectory.terminated,
            last,
            gamma=config.gamma,
            lam=config.gae_lambda,
        )
        weight = tf.cast(trajectory.valid, tf.float32)
        both = steps, Targets(tf.reshape(old.log_p, shape), value, advantage, weight)
        length = config.steps_per_sequence
        steps, targets = tf.nest.map_structure(lambda x: as_sequences(x, length), both)
        return steps, targets

    def _update(
        self, rollout: tuple[Steps, Targets], numbers: tf.Tensor, factors: Factors
    ) -> tuple[tf.Tensor, tf.Tensor]:
        places = tf.maximum(numbers, 0)
        steps, targets = tf.nest.map_structure(lambda x: tf.gather(x, places, axis=1), rollout)
        weight = targets.weight * tf.cast(numbers >= 0, tf.float32)
        return self.learner.update(steps, targets._replace(weight=weight), factors)

    def learn_in_graph(self, trajectory: Trajectory) -> list[tf.Tensor]:
        config = self._config
        factors = Factors(*self._factors(config.clip_schedule, config.ent_schedule))
        with tf.name_scope("advantages"):
            rollout = self.prepare(trajectory)
        batches = self._minibatches(rollout[1].weight > 0, self._per_batch)

        def body(tried: tf.Tensor, _: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, ...]:
            metrics, ran = self._update(rollout, batches[tried], factors)
            return tried + 1, ran, sums + metrics

        with tf.name_scope("epochs"):
            tried, ran, sums = tf.while_loop(
                lambda tried, ran, _: ran & (tried < batches.count),
                body,
                (0, True, tf.zeros(len(PPOLearner.tags))),
                parallel_iterations=1,
            )
        self._end_rollout(trajectory)
        tried, targets = tf.cast(tried, tf.float32), rollout[1]
        share = targets.weight / tf.reduce_sum(targets.weight)
        of_rollout = [
            tried - tf.cast(~ran, tf.float32),
            tf.reduce_sum(share * targets.value),
            explained_variance(targets.value, targets.advantage, share),
            factors.rate * config.learning_rate,
        ]
        return self.policy.report(tf.concat([sums / tried, tf.stack(of_rollout)], axis=0))

    def _value_graph(self, inputs: Tensors) -> tf.Tensor:
        state = tf.zeros([next(iter(inputs.values())).shape[0], self._config.gru_size])
        return self.learner.value(self.policy.normalise(inputs), state)

    # On the host

    def take(self, report: Sequence[np.ndarray]) -> None:
        """Read the metrics and the actor's new weights."""
        self._meter.add(self.policy.read_report(report), 1)

    def parts(self) -> dict[str, Stateful]:
        """The policy, the critic and the optimiser."""
        weights = dict(self.learner.blocks)
        if self._reward_scale:
            weights |= prefixed("reward_moments", self._reward_scale.moments.variables)
        optimiser = prefixed("adam", self.learner.adam.variables) | self._progress
        return {"policy": self.policy, "weights": Saved(weights), "optimiser": Saved(optimiser)}

    def _blank_update(self) -> Any:
        shape = self._config.steps_per_sequence, self._per_batch
        columns, size = self.policy.layout.columns, shape[0] * shape[1]
        rows = {n: tf.zeros([size, *c.shape], c.dtype) for n, c in columns.items()}
        memory = tf.nest.map_structure(tf.constant, self.policy.initial_memory(size))
        record = self.policy.act(rows, memory, 0, "greedy").record
        record |= {"critic_state": memory["state"]} if memory else {}
        inputs, record = tf.nest.map_structure(
            lambda x: tf.reshape(x, [*shape, *x.shape[1:]]), (rows, record)
        )
        steps, ones = Steps(inputs, record, tf.zeros(shape, tf.bool)), tf.ones(shape)
        return self.learner.update(steps, Targets(*[ones] * 4), Factors(*[ones[0, 0]] * 3))


def make_policy(spec: EnvSpec, config: PPOConfig) -> MixedPolicy:
    """The actor alone."""
    return MixedPolicy(spec, config)


def make_agent(spec: EnvSpec, config: PPOConfig) -> PPOAgent:
    """The actor and the critic."""
    return PPOAgent(MixedPolicy(spec, config), config)
