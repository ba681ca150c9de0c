"""An algorithm of your own: PQN, the parallelised Q-network of Gallici et al. (2024).

It is Q-learning with neither a replay nor a target network. Layer norm keeps it stable, and its
targets are lambda-returns over the last rollout.

    tfddpg train examples/own_algorithm.py:Algorithm --env CartPole-v1
"""

import tfddpg
from tfddpg import parts
from tfddpg.parts import setting, tf, with_default

Base = parts.OnPolicyConfig


class PQNConfig(Base):
    """The settings, and what the algorithm can do."""

    steps: int | None = with_default(Base, "steps", 200_000)
    num_envs: int = with_default(Base, "num_envs", 16)
    n_steps: int = with_default(Base, "n_steps", 32)
    n_epochs: int = with_default(Base, "n_epochs", 4)
    batch_size: int = with_default(Base, "batch_size", 128)
    learning_rate: float = with_default(Base, "learning_rate", 1e-3)
    lr_schedule: parts.Schedule = with_default(Base, "lr_schedule", "linear")
    layer_norm: bool = with_default(Base, "layer_norm", True)
    q_lambda: float = setting(0.9, "0 trusts the next Q value, and 1 later rewards.", ge=0, le=1)
    epsilon_schedule: parts.Schedule = setting(
        ((0, 1.0), (40_000, 0.05)), "The share of random actions, as [step, share] points."
    )

    title = "PQN"
    default_env = "CartPole-v1"
    action_spaces = ("Discrete",)
    probe_preset = Base.probe_preset | {"lr_schedule": "constant", "learning_rate": 3e-3}


class EpsilonGreedy(parts.ActorPolicy):
    """Its network gives a Q value for each action."""

    def __init__(self, spec, config):
        preprocessor = parts.Preprocessor.of(spec.solo, config)
        actions = parts.action_size(spec.solo.action)
        super().__init__(spec, config, parts.Network("critic", preprocessor, config, actions))

    def decide(self, inputs, memory, tick, mode):
        """It is given NumPy arrays beside a Python environment, and otherwise tensors."""
        scores, head, config = self.run(inputs, memory)["output"], self.head, self.config
        if mode != "greedy":
            envs = scores.shape[0]
            steps = self.steps(tick, envs)
            epsilon = parts.factor_at(config.epsilon_schedule, steps, config.last_step)
            explores = head.noise("uniform", 1, tick, envs, "coin") < 2 * epsilon - 1
            at_random = head.noise("uniform", head.size, tick, envs, "action")
            scores = parts.ops_for(scores).where(explores, at_random, scores)
        drawn = {"picks": head.pick(scores, inputs)}
        return self.output(drawn, drawn, memory)


def q_loss(network, observation, action, target, weight):
    """Half the squared distance of Q(s, a) from its lambda-return."""
    q = tf.gather(network(observation, training=True), action, batch_dims=1)
    loss = tf.reduce_sum(weight * 0.5 * tf.square(q - target)) / tf.reduce_sum(weight)
    return parts.Loss(loss, {"loss/critic": loss, "q/mean": tf.reduce_mean(q)})


class PQNLearner(parts.Learner):
    """Works out the targets once for a rollout, and then minimises one loss."""

    def __init__(self, config, policy):
        self.config, self.head, self.network = config, policy.head, policy.network
        self.adam = parts.Adam(self.network.weights, config.learning_rate, max_grad_norm=10.0)
        self.optimisers = {"adam": self.adam}

    def values(self, observation):
        """The highest Q value among the legal actions."""
        return tf.reduce_max(self.head.table(self.network(observation), observation), axis=[1, 2])

    def q_values(self, observation, action):
        return tf.reduce_sum(self.network(observation) * action, axis=1)

    def prepare(self, rollout):
        """Peng's Q(lambda) is the value plus the advantage, with the highest Q as the value."""
        value, next_value = (
            tf.reshape(self.values(parts.as_rows(observation)), rollout.valid.shape)
            for observation in (rollout.observation, rollout.next_observation)
        )
        ends, options = (rollout.terminated, rollout.last), {"lam": self.config.q_lambda}
        advantage = parts.advantages(
            rollout.reward, value, next_value, *ends, gamma=self.config.gamma, **options
        )
        return (rollout.observation, rollout.record["picks"][..., 0], value + advantage), {}

    def update(self, minibatch):
        rows = parts.as_rows((*minibatch.data, tf.cast(minibatch.valid, tf.float32)))
        return parts.Update(self.adam.minimise(lambda: q_loss(self.network, *rows)).metrics)


class Algorithm(tfddpg.BaseAlgorithm):
    """What `tfddpg train`, `tfddpg.train` and `tfddpg.register` take."""

    name = "pqn"
    config = PQNConfig

    def make_policy(self, spec, config):
        return EpsilonGreedy(spec, config)

    def make_agent(self, spec, config):
        policy = EpsilonGreedy(spec, config)
        return parts.OnPolicyAgent(config, policy, PQNLearner(config, policy))


if __name__ == "__main__":
    tfddpg.testing.check_algorithm(Algorithm)
    agent = tfddpg.train(Algorithm)
    print(f"Mean return: {tfddpg.evaluate(agent, episodes=100).mean_return:.1f}")
