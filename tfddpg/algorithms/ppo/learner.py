"""The order of PPO's learning: advantages once for a rollout, then one loss for each minibatch."""

from tfddpg.algorithms.ppo import losses
from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.algorithms.ppo.losses import Old, Steps
from tfddpg.algorithms.ppo.magnet import Magnet
from tfddpg.algorithms.ppo.networks import Networks, make_critic
from tfddpg.algorithms.ppo.policy import PPOPolicy
from tfddpg.data.rollout import last_valid
from tfddpg.nn.optimiser import Optimiser
from tfddpg.nn.weights import Blocks
from tfddpg.ops.losses import value_metrics
from tfddpg.parts import (
    Adam,
    Learner,
    Loss,
    Minibatch,
    Rollout,
    Tensors,
    Update,
    advantages,
    as_rows,
    factor_at,
    tf,
)

ADAM_EPSILON = 1e-5  # as in Stable-Baselines3's PPO


class PPOLearner(Learner):
    """One optimiser trains the actor and the critic together.

    Acting runs the actor alone, so old log-probabilities and values are worked out here.
    """

    def __init__(self, config: PPOConfig, policy: PPOPolicy) -> None:
        if policy.head.boxes.size:  # both are for discrete actions, as the run has said
            config = config.model_copy(update={"log_barrier": False, "magnet_coef": 0.0})
        self.config, self._policy = config, policy
        self.critic = make_critic(policy.network, config)
        self.networks, self.weights = Networks(policy.network, self.critic), self.critic.weights
        self.convolves, self.has_memory = self.critic.encoder.convolves, config.recurrent
        self.adam = self.make_optimiser(policy.network.weights | self.critic.weights)
        self.optimisers = {"adam": self.adam}
        if config.recurrent:
            self._critic_state = tf.Variable(tf.zeros([config.num_envs, config.gru_size]), False)
            self.variables = {"critic_state": self._critic_state}
        self._magnet = Magnet(policy, config) if config.magnet_coef else None
        if self._magnet:
            self.weights = {**self.weights, **self._magnet.weights}
            self.variables = {**self.variables, **self._magnet.variables}

    def make_optimiser(self, weights: Blocks) -> Optimiser:
        """That of both networks."""
        rate, norm = self.config.learning_rate, self.config.max_grad_norm
        return Adam(weights, rate, max_grad_norm=norm, epsilon=ADAM_EPSILON)

    def prepare(self, rollout: Rollout) -> tuple[tuple[Steps, Old], Tensors]:
        """The steps with the old policy's evaluation and the advantages; and the metrics."""
        config, shape, record = self.config, rollout.valid.shape, dict(rollout.record)
        if config.recurrent:
            record["critic_state"] = self._critic_state.read_value()[None]
        steps = Steps(rollout.observation, record, rollout.first)
        old = losses.evaluate(self._policy, self.critic, steps)
        next_value = self._values(as_rows(rollout.next_observation), old.critic_state)
        if config.recurrent:
            before, states = record["critic_state"], tf.reshape(old.critic_state, [*shape, -1])
            record["critic_state"] = tf.concat([before, states[:-1]], axis=0)
            self._critic_state.assign(last_valid(states, rollout.valid, before[0]))
        value = tf.reshape(old.value, shape)
        advantage = advantages(
            rollout.reward,
            value,
            tf.reshape(next_value, shape),
            rollout.terminated,
            rollout.last,
            gamma=config.gamma,
            lam=config.gae_lambda,
        )
        metrics = value_metrics(value, advantage, tf.cast(rollout.valid, tf.float32))
        before_updates = Old(tf.reshape(old.log_p, shape), value, advantage)
        if self._magnet:
            self._magnet.follow()
            before_updates = before_updates._replace(magnet=self._magnet.log_chances(steps))
        return (steps, before_updates), metrics

    def update(self, minibatch: Minibatch) -> Update:
        """One update, unless `target_kl` forbids it and all that would follow."""
        config, (steps, old) = self.config, minibatch.data
        clip, entropy = (
            factor_at(schedule, minibatch.step, config.last_step)
            for schedule in (config.clip_schedule, config.ent_schedule)
        )

        def loss() -> Loss:
            new, rows = self.evaluate(steps, minibatch.step), as_rows(old)
            penalty = losses.regulariser(
                new,
                rows,
                ent_coef=entropy * config.ent_coef if config.ent_coef else None,
                log_barrier=config.log_barrier,
                magnet_coef=config.magnet_coef,
            )
            return losses.ppo_loss(
                new,
                rows,
                tf.cast(as_rows(minibatch.valid), tf.float32),
                clip_range=clip * config.clip_range,
                clip_range_vf=config.clip_range_vf and clip * config.clip_range_vf,
                vf_coef=config.vf_coef,
                penalty=penalty,
                normalize_advantage=config.normalize_advantage,
            )

        if (target_kl := config.target_kl) is None:
            return Update(self.adam.minimise(loss).metrics)

        def too_far(result: Loss) -> tf.Tensor:
            return result.metrics["policy/approx_kl"] > 1.5 * target_kl

        result = self.adam.minimise(loss, unless=too_far)
        return Update(result.metrics, stop=too_far(result))

    def evaluate(self, steps: Steps, step: tf.Tensor) -> losses.Evaluated:
        """For a loss. During `critic_warmup_steps`, no gradient reaches the actor."""
        new = losses.evaluate(self._policy, self.critic, steps, training=True)
        if not (warmup := self.config.critic_warmup_steps):
            return new

        def held(x: tf.Tensor | None) -> tf.Tensor | None:
            return None if x is None else tf.where(step < warmup, tf.stop_gradient(x), x)

        return new._replace(
            log_p=held(new.log_p), entropy=held(new.entropy), log_chances=held(new.log_chances)
        )

    def _values(self, observation: Tensors, state: tf.Tensor | None) -> tf.Tensor:
        return self.critic.forward(self.critic.encoder(observation), state=state)["output"][:, 0]

    def values(self, observation: Tensors) -> tf.Tensor:
        """[B] V(s). A GRU starts from a blank state."""
        size = next(iter(observation.values())).shape[0]
        return self._values(observation, tf.zeros([size, self.config.gru_size]))
