"""From a team's rollout to advantages, and through the epochs, in one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.algorithms.mappo.learner import MAPPOLearner, Sequences
from tfddpg.algorithms.mappo.policy import MAPPOPolicy
from tfddpg.algorithms.shared.on_policy import OnPolicyAgent
from tfddpg.algorithms.team.networks import swap
from tfddpg.core.errors import notice
from tfddpg.core.interfaces import Stateful
from tfddpg.core.records import CORRECTED_KEY, Trajectory, prefixed
from tfddpg.core.spec import EnvSpec
from tfddpg.data.rollout import as_rows, as_sequences
from tfddpg.nn.team_inputs import ACTING, ALIVE, CORRECTION
from tfddpg.nn.weights import Saved, Tensors
from tfddpg.ops.backend import tf
from tfddpg.ops.losses import explained_variance, standardised
from tfddpg.ops.returns import advantages

_ROLLOUT_TAGS = ("value/mean", "value/explained_variance", "learning_rate")


class MAPPOAgent(OnPolicyAgent):
    """Each agent has its own rewards, values and advantages, which end when it leaves."""

    policy: MAPPOPolicy
    _config: MAPPOConfig

    def __init__(self, policy: MAPPOPolicy, config: MAPPOConfig) -> None:
        self.policy, self._config = policy, config
        self.learner = MAPPOLearner(policy, config)
        tags = [*MAPPOLearner.tags, *_ROLLOUT_TAGS, *["penalty"] * self._penalises]
        super().__init__(tags, policy.convolves or self.learner.senses.convolves)
        self._critic_states = {
            name.removesuffix("/state"): tf.Variable(zeros, trainable=False)
            for name, zeros in policy.initial_memory(config.num_envs).items()
        }
        self._per_batch = int(
            np.clip(config.batch_size // config.steps_per_sequence, 1, config.sequences)
        )
        self._unchecked = self._penalises

    @property
    def _penalises(self) -> bool:
        return self._config.penalty_factor > 0

    # In the graph

    def _critique(self, trajectory: Trajectory, inputs: Tensors, fresh: Tensors) -> Tensors:
        """Each group's critic outputs for a step, `old`, and for where it led, `next`."""
        shape, learner = trajectory.valid.shape, self.learner
        before = {name: state.read_value() for name, state in self._critic_states.items()}
        by_player = {name: tf.transpose(x, [2, 0, 1]) for name, x in fresh.items()}
        rows = tf.nest.map_structure(
            as_rows, (inputs, self.policy.normalise(trajectory.next_inputs))
        )
        now = learner.criticise(rows[0], tf.nest.map_structure(swap, before), by_player)
        later = learner.criticise(rows[1], {name: now[name]["state"] for name in before}, {})
        results = {}
        for name in now:
            for label, each in (("old", now), ("next", later)):
                results[f"{name}/{label}"] = tf.reshape(swap(each[name]["output"]), [*shape, -1])
            if name in before:
                states = tf.reshape(swap(now[name]["state"]), [shape[0], *before[name].shape])
                states *= tf.cast(inputs[f"{name}/{ACTING}"], tf.float32)[..., None]
                results[f"{name}/critic_state"] = tf.concat([before[name][None], states[:-1]], 0)
                self._critic_states[name].assign(states[-1])
        return results

    def prepare(self, trajectory: Trajectory) -> tuple[Sequences, Tensors]:
        """The rollout as sequences, and its [T, B, players] values, advantages and corrections."""
        config, later = self._config, trajectory.next_inputs
        inputs, record = self.policy.normalise(trajectory.inputs), dict(trajectory.record)
        fresh = {}
        for name in self._critic_states:
            absent = tf.pad(~inputs[f"{name}/{ACTING}"][:-1], [[1, 0], [0, 0], [0, 0]])
            fresh[name] = record[f"{name}/fresh"] = trajectory.first[..., None] | absent
        record |= self._critique(trajectory, inputs, fresh)
        breaks = trajectory.first | ~trajectory.valid
        cut = (trajectory.truncated | tf.concat([breaks[1:], breaks[:1]], axis=0))[..., None]
        facts = []
        for name, scale in self.learner.scales.items():
            reward, acting = trajectory.reward[name], inputs[f"{name}/{ACTING}"]
            correction = later.get(f"{name}/{CORRECTION}", tf.zeros_like(reward))
            reward -= config.penalty_factor * tf.maximum(correction, 0.0)
            leaves = ~later[f"{name}/{ACTING}"] | trajectory.truncated[..., None]
            ends = ~later[f"{name}/{ALIVE}"] if config.bootstrap_time_limits else leaves
            value = scale.to_returns(record[f"{name}/old"])
            next_value = scale.to_returns(record.pop(f"{name}/next"))
            advantage = advantages(
                reward,
                value,
                next_value,
                ends,
                leaves | cut,
                gamma=config.gamma,
                lam=config.gae_lambda,
            )
            real = acting & trajectory.valid[..., None]
            record[f"{name}/old"] = scale.update(value + advantage, real, record[f"{name}/old"])
            record[f"{name}/target"] = scale.to_outputs(value + advantage)
            weight, members = tf.cast(real, tf.float32), self.learner.senses.scopes[name].members
            columns = (tf.reshape(x, [-1, members or 1]) for x in (advantage, weight))
            record[f"{name}/advantage"] = tf.reshape(standardised(*columns), advantage.shape)
            facts.append(
                {"value": value, "advantage": advantage, "weight": weight, "fix": correction}
            )
        joined = tf.nest.map_structure(lambda *groups: tf.concat(groups, axis=-1), *facts)
        return self._cut(inputs, record, trajectory.valid), joined

    def _cut(self, inputs: Tensors, record: Tensors, valid: tf.Tensor) -> Sequences:
        length = self._config.steps_per_sequence
        both = tf.nest.map_structure(lambda x: as_sequences(x, length), (inputs, record, valid))
        inputs, record, valid = both
        starts = {name: record.pop(name)[:1] for name in list(record) if name.endswith("state")}
        return Sequences(inputs, record, starts, valid)

    def _update(self, rollout: Sequences, numbers: tf.Tensor, *factors: tf.Tensor) -> tf.Tensor:
        if self._per_batch < self._config.sequences:
            places = tf.maximum(numbers, 0)
            rollout = tf.nest.map_structure(lambda x: tf.gather(x, places, axis=1), rollout)
            rollout = rollout._replace(valid=rollout.valid & (numbers >= 0))
        return self.learner.update(rollout, *factors)

    def learn_in_graph(self, trajectory: Trajectory) -> list[tf.Tensor]:
        config = self._config
        factors = self._factors(config.ent_schedule)
        with tf.name_scope("advantages"):
            rollout, facts = self.prepare(trajectory)
        batches = self._minibatches(rollout.valid, self._per_batch)
        with tf.name_scope("epochs"):
            _, sums = tf.while_loop(
                lambda done, _: done < batches.count,
                lambda done, sums: (
                    done + 1,
                    sums + self._update(rollout, batches[done], *factors),
                ),
                (0, tf.zeros(len(MAPPOLearner.tags))),
                parallel_iterations=1,
            )
        self._end_rollout(trajectory)
        share = facts["weight"] / tf.maximum(tf.reduce_sum(facts["weight"]), 1.0)
        of_rollout = [
            tf.reduce_sum(share * facts["value"]),
            explained_variance(facts["value"], facts["advantage"], share),
            factors[0] * config.learning_rate,
            *[config.penalty_factor * tf.reduce_sum(share * tf.maximum(facts["fix"], 0.0))]
            * self._penalises,
            tf.reduce_max(facts["fix"]),
        ]
        return [
            tf.concat([sums / tf.cast(batches.count, tf.float32), tf.stack(of_rollout)], axis=0)
        ]

    def _value_graph(self, inputs: Tensors) -> tf.Tensor:
        blank = self.policy.initial_memory(next(iter(inputs.values())).shape[0])
        states = {name: swap(tf.constant(blank[f"{name}/state"])) for name in self._critic_states}
        results = self.learner.criticise(self.policy.normalise(inputs), states, {})
        scales = self.learner.scales.items()
        return tf.concat([s.to_returns(swap(results[n]["output"][..., 0])) for n, s in scales], 1)

    # On the host

    def take(self, report: Sequence[np.ndarray]) -> None:
        """Read the metrics."""
        *metrics, largest_correction = report[0].tolist()
        self._meter.add(metrics, 1)
        if self._unchecked and largest_correction < 0:
            notice(
                f"penalty_factor has had no effect so far: no agent's info held {CORRECTED_KEY}."
            )
        self._unchecked = False

    def parts(self) -> dict[str, Stateful]:
        """The actors, the critics and their optimisers."""
        progress = {"rollouts": self.pace.rollouts, **prefixed("critic_state", self._critic_states)}
        return {
            "policy": self.policy,
            "weights": Saved(self.learner.weights),
            "optimiser": Saved(self.learner.optimiser_state | progress),
        }

    def _blank_update(self) -> Any:
        inputs = {
            n: tf.zeros([1, *c.shape], c.dtype) for n, c in self.policy.layout.columns.items()
        }
        memory = tf.nest.map_structure(tf.constant, self.policy.initial_memory(1))
        record = self.policy.decide(inputs, memory, tf.constant(0, tf.int64), "greedy").record
        for name in self.learner.towers:
            zeros = tf.zeros_like(record[f"{name}/log_p"])
            record |= prefixed(name, dict.fromkeys(["advantage", "old", "target"], zeros))
            if memory:
                more = {"fresh": zeros > 0, "critic_state": memory[f"{name}/state"]}
                record |= prefixed(name, more)
        steps = tf.nest.map_structure(lambda x: x[None], (inputs, record, tf.constant([True])))
        return self.learner.update(self._cut(*steps), tf.constant(1.0), tf.constant(1.0))


def make_policy(spec: EnvSpec, config: MAPPOConfig) -> MAPPOPolicy:
    """The actors alone."""
    return MAPPOPolicy(spec, config)


def make_agent(spec: EnvSpec, config: MAPPOConfig) -> MAPPOAgent:
    """The actors and the critics."""
    return MAPPOAgent(MAPPOPolicy(spec, config), config)
