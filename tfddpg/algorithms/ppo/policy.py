"""PPO's policy: a Gaussian over the Boxes of an action space, and a softmax for each choice."""

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.algorithms.ppo.networks import ACTOR_GAIN, make_layers
from tfddpg.algorithms.shared.head_policy import HeadPolicy
from tfddpg.core.records import Decision
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import SOLO, EnvSpec
from tfddpg.nn.encoder import make_encoder
from tfddpg.nn.inputs import LEGAL, Preprocessor
from tfddpg.nn.weights import Param, Scope, Tensors, constant
from tfddpg.ops import distributions
from tfddpg.ops.actions import BoxActions, Choices
from tfddpg.ops.arrays import Array, ops_for
from tfddpg.ops.backend import tf
from tfddpg.ops.noise import Noise, StateDependentNoise


class MixedPolicy(HeadPolicy):
    """The head gives the means, then the logits.

    A decision records the Gaussian's `values` as they were drawn, before clipping or squashing, the
    `picks` of the choices, and the GRU's `state` from before the step.

    Attributes:
        blocks: All of its weights.
    """

    def __init__(self, spec: EnvSpec, config: PPOConfig) -> None:
        space, self._squash = spec.solo.action, config.squash_output
        self._boxes = BoxActions(space, scaled=config.scale_actions or config.squash_output)
        self._choices = Choices(space)
        layout, scope = Preprocessor.of(spec.solo, config), Scope(config.seed, "actor")
        encoder = make_encoder(scope, layout, config, shared=config.share_encoder)
        size, self._sde = self._boxes.size, None
        shape: tuple[int, ...] = (size,)
        if config.use_sde:
            latent = (config.gru_size if config.recurrent else encoder.size, *config.net_arch)[-1]
            shape = (latent, size)
            self._sde = StateDependentNoise(
                config.seed, (latent, size), config.n_steps, config.sde_sample_freq
            )
        extra = {"log_std": Param(shape, constant(config.log_std_init))} if size else {}
        outputs = size + self._choices.size
        gru, head = make_layers(
            scope, encoder.size, config.net_arch, outputs, config, ACTOR_GAIN, extra
        )
        self.blocks = encoder.blocks | scope.blocks
        super().__init__(spec, config, layout, encoder, head, self.blocks, gru)
        self._normal = Noise(config.seed, "noise", size)
        self._gumbel = Noise(config.seed, "choice", self._choices.size, "gumbel")

    def act(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> Decision:
        """Choose actions."""
        results, explore = self.run(inputs, memory), mode != "greedy"
        output, size = results["output"], self._boxes.size
        xp, envs = ops_for(output), output.shape[0]
        actions: Arrays = {}
        record = dict(memory)
        if size:
            values = output[:, :size]
            if explore and self._sde:
                values = values + self._sde(results["latent"], results["log_std"], tick)
            elif explore:
                values = values + xp.exp(results["log_std"]) * self._normal.at(tick, envs)
            record["values"] = values
            actions |= self._boxes.to_env(xp.tanh(values) if self._squash else values)
        if self._choices.size:
            logits = output[:, size:] + self._gumbel.at(tick, envs) if explore else output[:, size:]
            record["picks"] = xp.argmax(self._choices.table(logits, inputs[LEGAL]))
            actions |= self._choices.to_env(record["picks"])
        return Decision({SOLO: actions}, record, {name: results[name] for name in memory})

    def distribution(self, inputs: Tensors, memory: Tensors) -> Tensors:
        """What `act` draws from, in the graph: see `distributions.described`."""
        results, size = self.run(inputs, memory), self._boxes.size
        means, logits = results["output"][:, :size], results["output"][:, size:]
        log_std = results.get("log_std")
        if self._sde:
            log_std = distributions.sde_log_std(results["latent"], log_std)
        return distributions.described(means, log_std, logits, inputs.get(LEGAL), self._choices)

    def judge(
        self, results: Tensors, inputs: Tensors, record: Tensors
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The [B] log-probability of recorded actions, and the [B] entropy, in the graph.

        A squashed Gaussian's entropy has no closed form, and minus its log-density stands in.
        """
        output, size = results["output"], self._boxes.size
        log_p = entropy = tf.zeros(output.shape[:1])
        if size:
            log_std = results["log_std"]
            if self._sde:
                log_std = distributions.sde_log_std(tf.stop_gradient(results["latent"]), log_std)
            standardised = (record["values"] - output[:, :size]) * tf.exp(-log_std)
            log_p = distributions.normal_log_density(standardised, log_std)
            if self._squash:
                log_p -= distributions.log_tanh_slope(record["values"])
            entropy += -log_p if self._squash else distributions.normal_entropy(log_std)
        if self._choices.size:
            table = self._choices.table(output[:, size:], inputs[LEGAL])
            of_picks, of_table = distributions.categorical(table, record["picks"])
            log_p, entropy = log_p + of_picks, entropy + of_table
        return log_p, entropy
