"""MADDPG's update (Lowe et al. 2017, algorithm 1), for all agents at once."""

from collections.abc import Sequence

from tfddpg.algorithms.maddpg.config import MADDPGConfig
from tfddpg.algorithms.maddpg.networks import Actors, Critics
from tfddpg.algorithms.maddpg.policy import MADDPGPolicy
from tfddpg.algorithms.shared.learner import Batch, Update
from tfddpg.algorithms.shared.off_policy import OffPolicyAgent
from tfddpg.algorithms.team.networks import flags, swap
from tfddpg.core.records import prefixed
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.optimiser import Adam, Adams
from tfddpg.nn.team_inputs import ACTING, ALIVE
from tfddpg.nn.weights import Tensors, follow
from tfddpg.ops.backend import tf
from tfddpg.ops.losses import half_sum_of_squares, huber, saturation


class MADDPGLearner:
    """Trains the critics, then the actors, then moves all targets.

    An actor's loss takes the other agents' actions from their current actors. An agent that is not
    acting has an action of zeros, and no loss. `only` is a [P] mask of the agents to train.
    """

    tags: Sequence[str] = ("loss/critic", "loss/actor", "q/mean", "q/target")

    def __init__(self, policy: MADDPGPolicy, config: MADDPGConfig) -> None:
        self._config, self._spec = config, policy.spec
        self.actors, self.target_actors = policy.actors, Actors(policy.layout, config)
        self.critics, self.target_critics = (
            Critics(policy.layout, config, self.actors) for _ in range(2)
        )
        self.action_size = sum(self.critics.widths.values())
        critic_rate, most = (
            config.critic_learning_rate or config.learning_rate,
            config.max_grad_norm,
        )
        self._actor_adam = Adams(
            self.actors.senses.scopes, config.learning_rate, max_grad_norm=most
        )
        self._critic_adam = Adams(self.critics.senses.scopes, critic_rate, max_grad_norm=most)
        self.adams: Sequence[Adam] = [
            adam for each in (self._actor_adam, self._critic_adam) for adam in each.adams.values()
        ]
        self._online = self.actors.senses.blocks | self.critics.senses.blocks
        self._targets = self.target_actors.senses.blocks | self.target_critics.senses.blocks
        self.weights = self.critics.senses.blocks | prefixed("target", self._targets)
        self.optimiser_state = prefixed("actor_adam", self._actor_adam.variables)
        self.optimiser_state |= prefixed("critic_adam", self._critic_adam.variables)

    def update(self, batch: Batch, count: tf.Tensor) -> Update:
        """One update of every agent."""
        delay = self._config.policy_delay

        def improve() -> tf.Tensor:
            loss = self.train_actors(batch, count)
            self.move_targets()
            return delay * loss  # so that the logged mean is the loss

        (critic_loss, *means), error = self.train_critics(batch, count)
        if delay == 1:
            return Update([critic_loss, improve(), *means], error)
        actor_loss = tf.cond(tf.equal((count + 1) % delay, 0), improve, lambda: tf.constant(0.0))
        return Update([critic_loss, actor_loss, *means], error)

    def _of_those(self, actions: Tensors, inputs: Tensors, flag: str) -> Tensors:
        return {name: x * flags(inputs, name, flag)[..., None] for name, x in actions.items()}

    def _total(self, losses: Tensors, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        """From [P, B] losses: the sum of each network's mean, and the mean over agents."""
        total = mean = tf.constant(0.0)
        for group in self._spec.groups:
            weight = batch.weight * flags(batch.inputs, group.name, ACTING)
            own = tf.reduce_mean(weight * losses[group.name])
            total += own * (self._config.members(group) or 1)
            mean += own * len(group.players) / len(self._spec.players)
        return total, mean

    def _td_targets(self, batch: Batch, count: tf.Tensor) -> Tensors:
        config, later = self._config, batch.next_inputs
        actions = self.target_actors.choose(self.target_actors(later), later, count, "target")
        for name, own in self.actors.actions.items():
            if config.target_policy_noise and own.boxes.size:
                noise = own.noise("normal", own.boxes.size, count, actions[name].shape[1], "target")
                most = config.target_noise_clip
                noise = tf.clip_by_value(config.target_policy_noise * noise, -most, most)
                noise = tf.pad(noise, [[0, 0], [0, 0], [0, own.choices.size]])
                actions[name] = tf.clip_by_value(actions[name] + noise, -1.0, 1.0)
        seen = self.target_critics.senses(later)
        values, reward = (
            self.target_critics(seen, self._of_those(actions, later, ALIVE)),
            batch.reward,
        )
        return {
            name: tf.transpose(reward[:, place])
            + batch.discount * flags(later, name, ALIVE) * tf.reduce_min(values[name], axis=0)
            for name, place in self._spec.places.items()
        }

    def train_critics(
        self, batch: Batch, count: tf.Tensor, only: tf.Tensor | None = None
    ) -> Update:
        """One step of the critics. The metrics are their loss, mean value and mean target."""
        config = self._config
        with tf.name_scope("td_target"):
            targets = self._td_targets(batch, count)
        pieces = tf.split(batch.action, list(self.critics.widths.values()), axis=1)
        taken = {
            name: swap(tf.reshape(piece, [-1, own.players, own.size]))
            for (name, own), piece in zip(self.actors.actions.items(), pieces, strict=True)
        }
        with tf.name_scope("train_critics"), self._critic_adam.tape() as tape:
            seen = self.critics.senses(batch.inputs)
            q = self.critics(seen, self._of_those(taken, batch.inputs, ACTING))
            errors = {
                name: q[name] - tf.ensure_shape(t, q[name].shape[1:]) for name, t in targets.items()
            }
            each = {
                name: huber(error, config.huber_delta) if config.huber_delta else tf.square(error)
                for name, error in errors.items()
            }
            loss, mean = self._total({n: tf.reduce_sum(x, axis=0) for n, x in each.items()}, batch)
            if config.critic_weight_decay:
                weights = tf.nest.flatten(self._critic_adam.weights)
                loss += config.critic_weight_decay * half_sum_of_squares(weights)
        self._critic_adam.minimise(tape, loss, only=only)
        means = [self._total(x, batch)[1] for x in ({n: v[0] for n, v in q.items()}, targets)]
        error = [errors[name][0] * flags(batch.inputs, name, ACTING) for name in errors]
        return Update([mean, *means], tf.concat(error, axis=0))

    def train_actors(
        self, batch: Batch, count: tf.Tensor, only: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Let each actor climb its agent's first critic. Returns their mean loss."""
        config, inputs = self._config, batch.inputs
        seen = self.critics.senses(inputs)
        with tf.name_scope("train_actors"), self._actor_adam.tape() as tape:
            outputs = self.actors(inputs)
            actions = self._of_those(
                self.actors.choose(outputs, inputs, count, "climb"), inputs, ACTING
            )
            losses = {name: -q for name, q in self.critics.to_climb(seen, actions).items()}
            for name, own in self.actors.actions.items():
                values, logits = tf.split(
                    outputs[name], [own.boxes.size, own.choices.size], axis=-1
                )
                if own.boxes.size:
                    losses[name] += config.saturation_penalty * saturation(values)
                if own.choices.size:
                    losses[name] += config.logit_penalty * tf.reduce_mean(
                        tf.square(logits), axis=-1
                    )
            loss, mean = self._total(losses, batch)
        self._actor_adam.minimise(tape, loss, only=only)
        return mean

    def move_targets(self) -> None:
        """One soft update of all targets."""
        with tf.name_scope("move_targets"):
            follow(self._targets, self._online, self._config.tau)

    def value(self, inputs: Tensors) -> tf.Tensor:
        """[B, players] values of the actors' own actions."""
        actions = self._of_those(self.actors.choose(self.actors(inputs), inputs), inputs, ACTING)
        values = self.critics(self.critics.senses(inputs), actions)
        return tf.transpose(tf.concat([q[0] for q in values.values()], axis=0))


def make_policy(spec: EnvSpec, config: MADDPGConfig) -> MADDPGPolicy:
    """The actors alone."""
    return MADDPGPolicy(spec, config)


def make_agent(spec: EnvSpec, config: MADDPGConfig) -> OffPolicyAgent:
    """The actors, the critics and a replay."""
    policy = MADDPGPolicy(spec, config)
    return OffPolicyAgent(config, policy, MADDPGLearner(policy, config))
