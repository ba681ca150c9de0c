"""MAPPO's critics, its losses, and one update."""

from typing import NamedTuple

from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.algorithms.mappo.networks import Tower, ValueScale
from tfddpg.algorithms.mappo.policy import MAPPOPolicy
from tfddpg.algorithms.team.networks import Senses, flags, member_means, swap
from tfddpg.core.records import prefixed, under
from tfddpg.data.rollout import as_rows
from tfddpg.nn.optimiser import Adams
from tfddpg.nn.team_inputs import ACTING
from tfddpg.nn.weights import Tensors
from tfddpg.ops.backend import tf
from tfddpg.ops.losses import clipped_surrogate, huber


class Sequences(NamedTuple):
    """N sequences of L steps. Each tensor is [L, N, ...], with players next where it has them."""

    inputs: Tensors  # normalised
    #: By `GROUP/NAME`: what the policy drew, the `advantage`, and the critic's `old` output and its
    #: `target`. With GRUs, also whether memory is `fresh` at a step.
    record: Tensors
    starts: Tensors  # [1, N, ...]: each group's `state` and `critic_state` before the first step
    valid: tf.Tensor


class MAPPOLearner:
    """Each actor and each critic has an Adam of its own, and its own clipping."""

    tags = ("loss/actor", "loss/critic", "policy/entropy", "policy/approx_kl", "policy/clipped")

    def __init__(self, policy: MAPPOPolicy, config: MAPPOConfig) -> None:
        self._policy, self._config = policy, config
        self.senses = Senses("critic", policy.layout, config)
        self.towers, self.scales = {}, {}
        for name, scope in self.senses.scopes.items():
            tower = Tower(scope, self.senses.sizes[name], config.critic_widths, 1, 1.0, config)
            self.towers[name] = tower
            self.scales[name] = ValueScale(tower, scope.members, config.value_norm)
        self._actor_adam, self._critic_adam = (
            Adams(
                senses.scopes,
                rate or config.learning_rate,
                max_grad_norm=config.max_grad_norm,
                epsilon=config.adam_epsilon,
                weight_decay=config.weight_decay,
            )
            for senses, rate in ((policy.senses, None), (self.senses, config.critic_learning_rate))
        )
        self.weights = dict(self.senses.blocks)
        for name, scale in self.scales.items():
            self.weights |= prefixed(f"{name}/value_moments", scale.variables)
        self.optimiser_state = prefixed("actor_adam", self._actor_adam.variables)
        self.optimiser_state |= prefixed("critic_adam", self._critic_adam.variables)

    def criticise(self, inputs: Tensors, states: Tensors, fresh: Tensors) -> dict[str, Tensors]:
        """What each group's critics make of [L * N, ...] inputs. The rest is by group."""
        with tf.name_scope("critics"):
            parts = self.senses(inputs)
            return {
                n: tower(parts[n], states.get(n), fresh.get(n)) for n, tower in self.towers.items()
            }

    def update(self, batch: Sequences, rate: tf.Tensor, entropy_factor: tf.Tensor) -> tf.Tensor:
        """One step of all actors and all critics. Gives the metrics, as means over agents."""
        config, policy = self._config, self._policy
        inputs = tf.nest.map_structure(as_rows, batch.inputs)
        record = {name: swap(as_rows(x)) for name, x in batch.record.items()}
        valid = tf.cast(as_rows(batch.valid), tf.float32)
        recurrent = list(self.towers) if config.recurrent else []
        fresh = {n: tf.transpose(batch.record[f"{n}/fresh"], [2, 0, 1]) for n in recurrent}
        own_states, states = (
            {n: swap(batch.starts[f"{n}/{key}"][0]) for n in recurrent}
            for key in ("state", "critic_state")
        )
        tape = self._actor_adam.tape()
        with tape:
            tape.watch(self._critic_adam.weights)
            loss, metrics = tf.constant(0.0), tf.zeros(len(self.tags))
            values, parts = self.criticise(inputs, states, fresh), policy.senses(inputs)
            for name, scope in self.senses.scopes.items():
                old, acting = under(name, record), valid * flags(inputs, name, ACTING)
                with tf.name_scope("actors"):
                    results = policy.towers[name](
                        parts[name], own_states.get(name), fresh.get(name)
                    )
                    log_p, entropy = policy.judge(name, results, inputs, old)
                log_ratio = log_p - old["log_p"]
                ratio = tf.exp(log_ratio)
                actor = clipped_surrogate(ratio, old["advantage"], config.clip_range)
                critic = self._value_loss(values[name]["output"][..., 0], old)
                everyone = valid * tf.ones_like(acting)
                of_actor = acting if config.policy_active_masks else everyone
                of_critic = acting if config.value_active_masks else everyone
                bonus = entropy_factor * config.ent_coef * entropy
                loss += tf.reduce_sum(member_means(actor - bonus, of_actor, scope.members))
                loss += config.vf_coef * tf.reduce_sum(
                    member_means(critic, of_critic, scope.members)
                )
                clipped = tf.cast(tf.abs(ratio - 1) > config.clip_range, tf.float32)
                rows = [actor, critic, entropy, ratio - 1 - log_ratio, clipped]
                weights = [of_actor, of_critic, of_actor, of_actor, of_actor]
                means = tf.concat(
                    [member_means(*p, None) for p in zip(rows, weights, strict=True)], 0
                )
                metrics += means * acting.shape[0] / len(policy.spec.players)
        with tf.name_scope("gradients"):
            weights = [self._actor_adam.weights, self._critic_adam.weights]
            of_actors, of_critics = tape.gradient(loss, weights, unconnected_gradients="zero")
        self._actor_adam.apply(of_actors, rate)
        self._critic_adam.apply(of_critics, rate)
        return metrics

    def _value_loss(self, value: tf.Tensor, old: Tensors) -> tf.Tensor:
        config, target = self._config, tf.ensure_shape(old["target"], value.shape)
        loss = huber(value - target, config.huber_delta)
        if (most := config.clip_range_vf) is None:
            return loss
        near = old["old"] + tf.clip_by_value(value - old["old"], -most, most)
        return tf.maximum(loss, huber(near - target, config.huber_delta))
