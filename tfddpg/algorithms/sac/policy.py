"""SAC's policy: a squashed Gaussian, or a softmax over discrete actions."""

from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.algorithms.shared.head_policy import HeadPolicy
from tfddpg.algorithms.shared.warm_up import Choice, WarmUp
from tfddpg.core.records import Decision
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.encoder import Encoder, make_encoder
from tfddpg.nn.inputs import LEGAL, Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.weights import Param, Scope, constant
from tfddpg.ops.actions import ILLEGAL, Choices, action_codec
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.distributions import LOG_STD_RANGE, described, sde_log_std
from tfddpg.ops.noise import Noise, StateDependentNoise

#: With gSDE the mean is held within this before tanh, as in Stable-Baselines3.
SDE_MEAN_BOUND = 2.0


class SoftPolicy(HeadPolicy):
    """The head gives logits, means and log standard deviations, or with gSDE just means.

    Attributes:
        blocks: The weights that the actor's loss trains, which a `shared` encoder is not among.
    """

    def __init__(
        self, spec: EnvSpec, config: SACConfig, layout: Preprocessor, shared: Encoder | None = None
    ) -> None:
        self.discrete = spec.solo.action.kind == "Discrete"
        self.actions = action_codec(spec.solo.action)
        scope, size = Scope(config.seed, "actor"), self.actions.size
        encoder = shared or make_encoder(scope, layout, config, shared=config.share_encoder)
        self._sde, extra = None, {}
        if config.use_sde:
            shape = (encoder.size, *config.net_arch)[-1], size
            extra["log_std"] = Param(shape, constant(config.log_std_init))
            self._sde = StateDependentNoise(
                config.seed, shape, config.train_freq, config.sde_sample_freq
            )
        outputs = size if self.discrete or config.use_sde else 2 * size
        head = MLP(scope, encoder.size, config.net_arch, outputs, config, extra=extra)
        self.blocks = scope.blocks
        super().__init__(spec, config, layout, encoder, head, encoder.blocks | scope.blocks)
        self._warm_up = WarmUp(spec.solo.action, config)
        self._noise = Noise(config.seed, "noise", size, "gumbel" if self.discrete else "normal")

    def gaussian(self, results: Arrays) -> tuple[Array, Array]:
        """The mean before tanh, and the log standard deviation: with gSDE, the matrix's."""
        output, size = results["output"], self.actions.size
        xp = ops_for(output)
        if self._sde:
            return xp.clip(output, -SDE_MEAN_BOUND, SDE_MEAN_BOUND), results["log_std"]
        return output[:, :size], xp.clip(output[:, size:], *LOG_STD_RANGE)

    def distribution(self, inputs: Arrays, memory: Arrays) -> Arrays:
        """What `act` draws from, in the graph: see `distributions.described`."""
        results = self.run(inputs, memory)
        output, choices = results["output"], Choices(self.spec.solo.action)
        if self.discrete:
            return described(output[:, :0], None, output, inputs[LEGAL], choices)
        mean, log_std = self.gaussian(results)
        log_std = sde_log_std(results["latent"], log_std) if self._sde else log_std
        return described(mean, log_std, None, None, choices)

    def act(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Decision:
        """Choose actions."""

        def own() -> Choice:
            return self.choose(self.run(inputs, memory), inputs, tick, mode != "greedy"), memory

        return self._warm_up.decide(inputs, memory, tick, mode, own)

    def choose(self, results: Arrays, inputs: Arrays, tick: Array, explore: bool) -> Array:
        """[B, A] actions, in [-1, 1] or one-hot, from what the head gave."""
        output = results["output"]
        xp, size = ops_for(output), output.shape[0]
        if self.discrete:
            scores = output + self._noise.at(tick, size) if explore else output
            return self.actions.nearest(xp.where(inputs[LEGAL], scores, ILLEGAL))
        mean, log_std = self.gaussian(results)
        if not explore:
            return xp.tanh(mean)
        if self._sde:
            return xp.tanh(mean + self._sde(results["latent"], log_std, tick))
        return xp.tanh(mean + xp.exp(log_std) * self._noise.at(tick, size))
