"""The order of MAPPO's learning: advantages once for a rollout, then a loss for each minibatch."""

from tfddpg.agents.action_head import swap
from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.algorithms.mappo.losses import Steps, mappo_loss
from tfddpg.algorithms.mappo.networks import Networks, ValueNormaliser
from tfddpg.algorithms.mappo.policy import MAPPOPolicy
from tfddpg.core.records import CORRECTION_KEY, prefixed
from tfddpg.nn.optimiser import TeamAdam
from tfddpg.ops.losses import value_metrics
from tfddpg.parts import (
    ACTING,
    ALIVE,
    Learner,
    Minibatch,
    Rollout,
    TeamNetworks,
    Tensors,
    Update,
    advantages,
    as_rows,
    factor_at,
    standardised,
    tf,
)


class MAPPOLearner(Learner):
    """Each actor and each critic has an Adam of its own, and its own clipping.

    Each agent has its own rewards, values and advantages, which end when it leaves. Players who
    take turns have one return between them, whose value is that of the critic of the mover.
    """

    shuffles_whole = False

    def __init__(self, config: MAPPOConfig, policy: MAPPOPolicy) -> None:
        if policy.spec.turns:  # only the mover has a step to learn from
            masks = dict.fromkeys(["policy_active_masks", "value_active_masks"], True)
            config = config.model_copy(update=masks)
        self.config, self._policy = config, policy
        self.critics = critics = TeamNetworks("critic", policy.team_preprocessor, config)
        self.networks = Networks(policy.actors, critics)
        self.convolves, self.has_memory = critics.encoders.convolves, config.recurrent
        self.normalisers = {
            name: ValueNormaliser(critics.groups[name], scope.members, config.value_norm)
            for name, scope in critics.encoders.scopes.items()
        }
        rates = config.learning_rate, config.critic_learning_rate or config.learning_rate
        self.optimisers = {
            f"{role}_adam": TeamAdam(
                networks.encoders.scopes,
                rate,
                max_grad_norm=config.max_grad_norm,
                epsilon=config.adam_epsilon,
                weight_decay=config.weight_decay,
            )
            for role, networks, rate in zip(Networks._fields, self.networks, rates, strict=True)
        }
        self.weights = critics.encoders.blocks
        for name, normaliser in self.normalisers.items():
            self.weights = {
                **self.weights,
                **prefixed(f"{name}/value_moments", normaliser.variables),
            }
        self._critic_states = {
            name.removesuffix("/state"): tf.Variable(zeros, trainable=False)
            for name, zeros in policy.initial_memory(config.num_envs).items()
        }
        self.variables = prefixed("critic_state", self._critic_states)

    def _run_critics(self, rollout: Rollout) -> Tensors:
        """Each group's critic outputs for a step, `old`, and for where it led, `next`."""
        shape, seen, results = rollout.valid.shape, rollout.observation, {}
        before = {name: state.read_value() for name, state in self._critic_states.items()}
        for name in before:
            absent = tf.pad(~seen[f"{name}/{ACTING}"][:-1], [[1, 0], [0, 0], [0, 0]])
            results[f"{name}/fresh"] = rollout.first[..., None] | absent
        fresh = {name: tf.transpose(results[f"{name}/fresh"], [2, 0, 1]) for name in before}
        now = self.critics(as_rows(seen), {name: swap(x) for name, x in before.items()}, fresh)
        later = self.critics(
            as_rows(rollout.next_observation), {n: now[n]["state"] for n in before}
        )
        for name in now:
            for label, each in (("old", now), ("next", later)):
                results[f"{name}/{label}"] = tf.reshape(swap(each[name]["output"]), [*shape, -1])
            if name in before:
                states = tf.reshape(swap(now[name]["state"]), [shape[0], *before[name].shape])
                states *= tf.cast(seen[f"{name}/{ACTING}"], tf.float32)[..., None]
                results[f"{name}/critic_state"] = tf.concat([before[name][None], states[:-1]], 0)
                self._critic_states[name].assign(states[-1])
        return results

    def _values(self, record: Tensors, label: str, seen: Tensors) -> Tensors:
        """Each group's [T, B, P] values, from the critics' outputs under that label."""
        values = {n: own.to_returns(record[f"{n}/{label}"]) for n, own in self.normalisers.items()}
        if not self._policy.spec.turns:
            return values
        movers = [tf.where(seen[f"{name}/{ACTING}"], x, 0.0) for name, x in values.items()]
        common = tf.reduce_sum(tf.concat(movers, axis=-1), axis=-1, keepdims=True)
        return {name: tf.broadcast_to(common, x.shape) for name, x in values.items()}

    def _add_advantages(
        self, rollout: Rollout, name: str, record: Tensors, value: tf.Tensor, then: tf.Tensor
    ) -> Tensors:
        """Enter a group's targets and advantages in `record`. Gives what the metrics need."""
        config, later, normaliser = self.config, rollout.next_observation, self.normalisers[name]
        place = self._policy.spec.places[name]
        reward = rollout.reward[..., place]
        correction = rollout.extras.get(CORRECTION_KEY, tf.zeros_like(rollout.reward))[..., place]
        alive, acting = later[f"{name}/{ALIVE}"], later[f"{name}/{ACTING}"]
        if self._policy.spec.turns:
            alive = acting = tf.broadcast_to(~rollout.terminated[..., None], reward.shape)
        leaves = ~acting | rollout.truncated[..., None]
        advantage = advantages(
            reward,
            value,
            then,
            ~alive | rollout.terminated[..., None] if config.bootstrap_time_limits else leaves,
            leaves | rollout.last[..., None],
            gamma=config.gamma,
            lam=config.gae_lambda,
        )
        real = rollout.observation[f"{name}/{ACTING}"] & rollout.valid[..., None]
        record[f"{name}/old"] = normaliser.update(value + advantage, real, record[f"{name}/old"])
        record[f"{name}/target"] = normaliser.to_outputs(value + advantage)
        weight, members = tf.cast(real, tf.float32), self.critics.encoders.scopes[name].members
        columns = (tf.reshape(x, [-1, members or 1]) for x in (advantage, weight))
        record[f"{name}/advantage"] = tf.reshape(standardised(*columns), advantage.shape)
        return {"value": value, "advantage": advantage, "weight": weight, "correction": correction}

    def prepare(self, rollout: Rollout) -> tuple[Steps, Tensors]:
        """The steps with the critics' targets and the advantages; and the metrics."""
        record = rollout.record | self._run_critics(rollout)
        now = self._values(record, "old", rollout.observation)
        then = self._values(record, "next", rollout.next_observation)
        record = {name: x for name, x in record.items() if not name.endswith("/next")}
        each = [self._add_advantages(rollout, name, record, now[name], then[name]) for name in now]
        facts = tf.nest.map_structure(lambda *groups: tf.concat(groups, axis=-1), *each)
        metrics = value_metrics(facts["value"], facts["advantage"], facts["weight"])
        if factor := self.config.penalty_factor:
            share = facts["weight"] / tf.maximum(tf.reduce_sum(facts["weight"]), 1.0)
            metrics["penalty"] = factor * tf.reduce_sum(
                share * tf.maximum(facts["correction"], 0.0)
            )
        return Steps(rollout.observation, record), metrics

    def update(self, minibatch: Minibatch) -> Update:
        """One step of all actors and all critics."""
        config, heads = self.config, self._policy.heads
        ent_coef = (
            factor_at(config.ent_schedule, minibatch.step, config.last_step) * config.ent_coef
        )
        loss = self.optimisers["actor_adam"].minimise(
            lambda: mappo_loss(
                self.networks, heads, minibatch.data, minibatch.valid, ent_coef, config
            ),
            together=[self.optimisers["critic_adam"]],
        )
        return Update(loss.metrics)

    def values(self, observation: Tensors) -> tf.Tensor:
        """[B, players] V(s). GRUs start from a blank state."""
        blank = self._policy.initial_memory(next(iter(observation.values())).shape[0])
        states = {name: swap(tf.constant(blank[f"{name}/state"])) for name in self._critic_states}
        results = self.critics(observation, states)
        each = [
            own.to_returns(swap(results[n]["output"][..., 0]))
            for n, own in self.normalisers.items()
        ]
        return tf.concat(each, axis=1)
