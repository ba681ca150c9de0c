"""SAC's policy: a squashed Gaussian over the Boxes, and a softmax for each choice."""

from tfddpg.agents.actor_policy import Choice
from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.algorithms.sac.networks import Actor
from tfddpg.core.spaces import Arrays
from tfddpg.ops.arrays import Array
from tfddpg.ops.distributions import sde_log_std
from tfddpg.ops.noise import StateDependentNoise
from tfddpg.parts import EnvSpec, WarmUpPolicy, ops_for


class SACPolicy(WarmUpPolicy):
    """It explores by drawing from its own distribution."""

    def __init__(self, spec: EnvSpec, config: SACConfig, actor: Actor) -> None:
        super().__init__(spec, config, actor)
        self.actor, self._sde = actor, None
        if config.use_sde:
            shape = actor.layers.latent_size, actor.action_size
            self._sde = StateDependentNoise(
                config.seed, shape, config.train_freq, config.sde_sample_freq
            )

    def choose(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Choice:
        """A draw, or in the greedy mode the likeliest action."""
        return self.action_of(self.run(inputs, memory), inputs, tick, mode != "greedy"), memory

    def action_of(self, results: Arrays, inputs: Arrays, tick: Array, explore: bool) -> Array:
        """[B, A] actions, in [-1, 1] or one-hot, from what the network gave."""
        head, envs, drawn = self.head, results["output"].shape[0], {}
        if head.boxes.size:
            drawn["values"] = self._values(results, tick, explore)
        if head.choices.size:
            logits, stream = self.actor.logits(results), "choice" if head.boxes.size else "noise"
            if explore:
                logits = logits + head.noise("gumbel", head.choices.size, tick, envs, stream)
            drawn["picks"] = head.pick(logits, inputs)
        return head.to_vector(drawn)

    def _values(self, results: Arrays, tick: Array, explore: bool) -> Array:
        mean, log_std = self.actor.gaussian(results)
        xp, (envs, size) = ops_for(mean), mean.shape
        if not explore:
            return xp.tanh(mean)
        if self._sde:
            return xp.tanh(mean + self._sde(results["latent"], log_std, tick))
        noise = self.head.pink_noise(self.config.noise_hold, tick, envs, "noise")[:, :size]
        return xp.tanh(mean + xp.exp(log_std) * noise)

    def distribution(self, inputs: Arrays, memory: Arrays) -> Arrays:
        results = self.run(inputs, memory)
        if not self.head.boxes.size:
            return self.head.describe(results["output"], None, inputs)
        mean, log_std = self.actor.gaussian(results)
        log_std = sde_log_std(results["latent"], log_std) if self._sde else log_std
        parts = [mean, self.actor.logits(results)] if self.head.choices.size else [mean]
        return self.head.describe(ops_for(mean).concat(parts), log_std, inputs)
