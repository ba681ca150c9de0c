"""The policy of QMIX and VDN: each agent is epsilon-greedy on its own values."""

from tfddpg.agents.recurrent_replay import recorded_memory
from tfddpg.parts import PolicyOutput, TeamPolicy, Tensors, factor_at, side_by_side, tf


class QMIXPolicy(TeamPolicy):
    """A decision records the one-hot `action` of all agents side by side, and their memory."""

    def _epsilon(self, tick: tf.Tensor, envs: int, mode: str) -> tf.Tensor:
        config = self.config
        if mode != "train":
            return tf.constant(config.exploration_final_eps, tf.float32)
        steps = self.steps(tick, envs)
        warming = steps < config.learning_starts * config.warms_up_at_random
        return tf.where(warming, 1.0, factor_at(config.epsilon_schedule, steps, 0))

    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> PolicyOutput:
        """Each agent's best legal action, or with the chance epsilon any legal one."""
        (results, after), actions, one_hots = self.run(inputs, memory), {}, {}
        for name, head in self.heads.items():
            scores = results[name]["output"]
            if mode != "greedy":
                envs = scores.shape[1]
                drawn = head.noise("uniform", 1 + head.size, tick, envs, "explore")
                explores = drawn[..., :1] < 2 * self._epsilon(tick, envs, mode) - 1
                scores = tf.where(explores, drawn[..., 1:], scores)
            picks = {"picks": head.pick(scores, inputs)}
            actions[name] = head.to_env(picks)
            if mode == "train":
                one_hots[name] = head.to_vector(picks)
        record = {"action": side_by_side(one_hots)} if one_hots else {}
        return PolicyOutput(actions, record | recorded_memory(memory, after), after)
