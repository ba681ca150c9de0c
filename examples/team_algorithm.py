"""An algorithm of your own for a team: independent Q-learning (Tan 1993).

Each agent learns the values of its own actions from its own reward, as if the others were part of
the task. Tensors are kept by group of agents with equal spaces, and each is [agents, batch, ...].

    tfddpg train examples/team_algorithm.py:Algorithm
"""

import tfddpg
from tfddpg import parts
from tfddpg.parts import tf


class IQLConfig(tfddpg.VDNConfig):
    title = "IQL"

    def check(self, spec, env_name):
        super().check(spec, env_name)
        if self.recurrent:
            raise tfddpg.InputError("This IQL has no memory. Leave recurrent=true out.")


class EpsilonGreedy(parts.TeamPolicy):
    def decide(self, inputs, memory, tick, mode):
        (results, memory), actions, one_hots = self.run(inputs, memory), {}, {}
        for group, head in self.heads.items():
            scores = results[group]["output"]
            if mode != "greedy":
                envs = scores.shape[1]
                epsilon = parts.factor_at(self.config.epsilon_schedule, self.steps(tick, envs), 0)
                drawn = head.noise("uniform", 1 + head.size, tick, envs, "explore")
                scores = tf.where(drawn[..., :1] < 2 * epsilon - 1, drawn[..., 1:], scores)
            picks = {"picks": head.pick(scores, inputs)}
            actions[group], one_hots[group] = head.to_env(picks), head.to_vector(picks)
        return parts.PolicyOutput(actions, {"action": parts.side_by_side(one_hots)}, memory)


class Learner(parts.QLearner):
    def __init__(self, config, policy):
        self.heads, self.online = policy.heads, policy.actors
        self.target = parts.TeamNetworks("actor", policy.team_preprocessor, config)
        super().__init__(config, self.online.weights, self.target.weights)
        self.optimisers = {"adam": parts.Adam(self.online.weights, config.learning_rate)}

    def best(self, networks, observation):
        """[B, players] the highest legal value of each agent. One that has left gets 0."""
        values = {}
        for group, results in networks(observation).items():
            legal = self.heads[group].table(results["output"], observation)
            alive = parts.flags(observation, group, parts.ALIVE)[..., None]
            values[group] = tf.reduce_max(legal, axis=-1) * alive
        return parts.side_by_side(values)

    def values(self, observation):
        return self.best(self.online, observation)

    def loss(self, batch, y):
        now, taken = batch.observation, parts.by_group(batch.action, self.heads)
        results, q, acting = self.online(now, training=True), {}, {}
        for group, action in taken.items():
            q[group] = tf.reduce_sum(results[group]["output"] * action, axis=-1, keepdims=True)
            acting[group] = parts.flags(now, group, parts.ACTING)[..., None]
        error = tf.transpose((parts.side_by_side(q) - y) * parts.side_by_side(acting))
        loss = tf.reduce_mean(parts.weighted_mean(tf.square(error), batch.weight))
        return parts.Loss(loss, {"loss/critic": loss}, {"td_error": error})

    def update(self, batch, count):
        y = batch.reward + batch.discount[:, None] * self.best(self.target, batch.next_observation)
        return self.reported(self.optimisers["adam"].minimise(lambda: self.loss(batch, y)))


class Algorithm(tfddpg.BaseAlgorithm):
    name, config = "iql", IQLConfig

    def make_policy(self, spec, config):
        return EpsilonGreedy(spec, config)

    def make_agent(self, spec, config):
        policy = EpsilonGreedy(spec, config)
        return parts.OffPolicyAgent(config, policy, Learner(config, policy))


if __name__ == "__main__":
    tfddpg.testing.check_algorithm(Algorithm)
