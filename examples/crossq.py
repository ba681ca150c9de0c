"""An algorithm of your own that learns from a replay: CrossQ (Bhatt et al. 2024).

It is SAC without target networks. Its critics have batch normalisation, and see this step and the
next in one batch, so that both are normalised alike.

    tfddpg train examples/crossq.py:Algorithm --env Pendulum-v1
"""

from functools import partial

import keras

import tfddpg
from tfddpg import parts
from tfddpg.parts import setting, tf, with_default

Base = parts.OffPolicyConfig


def torso():
    """The paper's is 2048 wide, which a CPU cannot afford."""
    norm = partial(keras.layers.BatchNormalization, momentum=0.9)
    dense = partial(keras.layers.Dense, 128, "relu")
    return keras.Sequential([norm(), dense(), norm(), dense(), norm()])


class CrossQConfig(Base):
    steps: int | None = with_default(Base, "steps", 10_000)
    learning_rate: float = with_default(Base, "learning_rate", 1e-3)
    critic_torso: str | None = with_default(Base, "critic_torso", f"{__file__}:torso")
    policy_delay: int = setting(3, "Critic updates for each update of the actor.", ge=1)
    ent_coef: float = setting(1.0, "The temperature at the start.", gt=0, fixed=True)

    title, default_env, action_spaces = "CrossQ", "Pendulum-v1", ("Box",)
    probe_preset = Base.probe_preset | {"ent_coef": 1e-3, "learning_rate": 5e-4, "batch_size": 128}


def gaussian(output):
    size = output.shape[1] // 2
    return output[:, :size], parts.ops_for(output).clip(output[:, size:], *parts.LOG_STD_RANGE)


class Policy(parts.WarmUpPolicy):
    def __init__(self, spec, config):
        inputs, size = parts.Preprocessor.of(spec.solo, config), parts.action_size(spec.solo.action)
        super().__init__(spec, config, parts.Network("actor", inputs, config, 2 * size))

    def choose(self, inputs, memory, tick, mode):
        mean, log_std = gaussian(self.run(inputs, memory)["output"])
        xp, (envs, size) = parts.ops_for(mean), mean.shape
        if mode != "greedy":
            mean = mean + xp.exp(log_std) * self.head.noise("normal", size, tick, envs, "noise")
        return xp.tanh(mean), memory


class Learner(parts.Learner):
    def __init__(self, config, policy):
        self.config, self.actor, self.size = config, policy.network, policy.head.size
        self.critic = parts.QFunction(self.actor.preprocessor, self.size, config, count=2)
        self.log_alpha = tf.Variable(tf.math.log(config.ent_coef))
        self.weights = self.critic.weights | {"log_alpha": self.log_alpha}
        adam = partial(parts.Adam, learning_rate=config.learning_rate, betas=(0.5, 0.999))
        self.optimisers = {
            "actor_adam": adam(self.actor.weights),
            "critic_adam": adam(self.critic.weights),
            "temperature_adam": adam({"log_alpha": self.log_alpha}),
        }

    def draw(self, observation, stream, count):
        mean, log_std = gaussian(self.actor(observation))
        normal = parts.normal(self.config.seed, stream, count, mean.shape)
        return parts.squashed_normal(mean, log_std, normal)

    def critic_loss(self, batch, next_action, next_log_p):
        both = batch.observation, batch.next_observation
        features = tf.concat([self.critic.encoder(each, training=True) for each in both], 0)
        actions = tf.concat([batch.action, next_action], 0)
        q, next_q = tf.split(self.critic.q(features, actions, training=True), 2, axis=1)
        next_value = tf.reduce_min(next_q, 0) - tf.exp(self.log_alpha) * next_log_p
        error = parts.td_error(batch.reward + batch.discount * next_value, q)
        loss = 0.5 * tf.reduce_sum(parts.weighted_mean(tf.square(error), batch.weight))
        return parts.Loss(loss, {"loss/critic": loss}, {"td_error": error})

    def actor_loss(self, batch, count):
        action, log_p = self.draw(batch.observation, "action", count)
        q = tf.reduce_min(self.critic.q(self.critic.encoder(batch.observation), action), 0)
        loss = parts.weighted_mean(tf.exp(self.log_alpha) * log_p - q, batch.weight)
        return parts.Loss(loss, {"loss/actor": loss, "policy/entropy": -tf.reduce_mean(log_p)})

    def update_actor(self, batch, count):
        actor = self.optimisers["actor_adam"].minimise(lambda: self.actor_loss(batch, count))
        surplus = actor.metrics["policy/entropy"] + self.size
        self.optimisers["temperature_adam"].minimise(lambda: parts.Loss(self.log_alpha * surplus))
        return dict(actor.metrics)

    def update(self, batch, count):
        following = self.draw(batch.next_observation, "next_action", count)
        loss = self.optimisers["critic_adam"].minimise(lambda: self.critic_loss(batch, *following))
        actor = parts.every(
            self.config.policy_delay, count, partial(self.update_actor, batch, count)
        )
        return parts.Update(loss.metrics | actor, loss.outputs["td_error"])

    def values(self, observation):
        return self.critic.q_values(observation, tf.tanh(gaussian(self.actor(observation))[0]))


class Algorithm(tfddpg.BaseAlgorithm):
    name, config = "crossq", CrossQConfig

    def make_policy(self, spec, config):
        return Policy(spec, config)

    def make_agent(self, spec, config):
        policy = Policy(spec, config)
        return parts.OffPolicyAgent(config, policy, Learner(config, policy))


if __name__ == "__main__":
    agent = tfddpg.train(Algorithm)
    print(f"Mean return: {tfddpg.evaluate(agent, episodes=100).mean_return:.1f}")
