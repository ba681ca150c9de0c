"""DQN's policy: epsilon-greedy among the legal actions."""

from tfddpg.agents.actor_policy import Choice
from tfddpg.algorithms.dqn.config import DQNConfig
from tfddpg.algorithms.dqn.networks import QNetwork
from tfddpg.core.spaces import Arrays
from tfddpg.ops.arrays import Array
from tfddpg.parts import EnvSpec, WarmUpPolicy, factor_at, ops_for


class DQNPolicy(WarmUpPolicy):
    """Outside training, a policy that is asked to explore has `exploration_final_eps`."""

    network: QNetwork

    def __init__(self, spec: EnvSpec, config: DQNConfig) -> None:
        super().__init__(spec, config, QNetwork(spec.solo, config))

    def choose(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Choice:
        """The best legal action, or with the chance epsilon any legal one."""
        head, scores = self.head, self.network.scores(self.run(inputs, memory)["output"])
        if mode != "greedy":
            envs, epsilon = scores.shape[0], self.config.exploration_final_eps
            if mode == "train":
                epsilon = factor_at(self.config.epsilon_schedule, self.steps(tick, envs), 0)
            drawn = head.noise("uniform", 1 + head.size, tick, envs, "noise")
            scores = ops_for(scores).where(drawn[:, :1] < 2 * epsilon - 1, drawn[:, 1:], scores)
        return head.to_vector({"picks": head.pick(scores, inputs)}), memory
