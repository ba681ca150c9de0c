"""PPO's policy: a Gaussian over the Boxes of an action space, and a softmax for each choice."""

from functools import partial

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.algorithms.ppo.networks import make_actor
from tfddpg.core.spaces import Arrays
from tfddpg.ops.arrays import Array
from tfddpg.ops.distributions import sde_log_std
from tfddpg.ops.noise import StateDependentNoise
from tfddpg.parts import ActorPolicy, EnvSpec, PolicyOutput, Tensors, ops_for, tf


class PPOPolicy(ActorPolicy):
    """A decision records what was drawn, before clipping or squashing, and the GRU's `state` from
    before the step.
    """

    def __init__(self, spec: EnvSpec, config: PPOConfig) -> None:
        actor, scaled = make_actor(spec.solo, config), config.scale_actions or config.squash_output
        super().__init__(spec, config, actor, scaled=scaled)
        self._sde = None
        if config.use_sde:
            shape = actor.layers.latent_size, self.head.boxes.size
            self._sde = StateDependentNoise(
                config.seed, shape, config.n_steps, config.sde_sample_freq
            )

    def decide(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> PolicyOutput:
        """Choose actions."""
        results = self.run(inputs, memory)
        noise = (
            partial(self._sde, results["latent"], results["log_std"], tick) if self._sde else None
        )
        taken = drawn = self.head.sample(results, inputs, tick, mode != "greedy", noise)
        if self.config.squash_output:
            taken = drawn | {"values": ops_for(drawn["values"]).tanh(drawn["values"])}
        return self.output(taken, memory | drawn, {name: results[name] for name in memory})

    def _log_std(self, results: Tensors) -> tf.Tensor | None:
        if self._sde:
            return sde_log_std(tf.stop_gradient(results["latent"]), results["log_std"])
        return results.get("log_std")

    def distribution(self, inputs: Tensors, memory: Tensors) -> Tensors:
        results = self.run(inputs, memory)
        return self.head.describe(results["output"], self._log_std(results), inputs)

    def evaluate(
        self, results: Tensors, inputs: Tensors, drawn: Tensors
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The [B] log-probability of what was drawn and the entropy, from the actor's results."""
        log_std, squashed = self._log_std(results), self.config.squash_output
        return self.head.evaluate(results["output"], log_std, inputs, drawn, squashed)

    def log_chances(self, results: Tensors, inputs: Tensors) -> tf.Tensor:
        """[B, choices, widest] log-probabilities of all options, from the actor's results."""
        return tf.nn.log_softmax(self.head.table(self.head.split(results["output"])[1], inputs))
