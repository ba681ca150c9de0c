"""SAC's policy: a squashed Gaussian, or a softmax over discrete actions."""

import numpy as np

from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.algorithms.shared.critic import make_encoder
from tfddpg.algorithms.shared.head_policy import HeadPolicy
from tfddpg.core.records import Decision
from tfddpg.core.seeding import Draws
from tfddpg.core.spaces import Arrays, EnvSpec
from tfddpg.nn.encoder import Encoder
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.layers import MLP
from tfddpg.nn.weights import Scope
from tfddpg.ops.actions import action_codec
from tfddpg.ops.distributions import LOG_STD_RANGE


class SoftPolicy(HeadPolicy):
    """The head gives means and log standard deviations, or logits.

    Attributes:
        blocks: The weights that the actor's loss trains, which a `shared` encoder is not among.
    """

    def __init__(self, spec: EnvSpec, config: SACConfig, shared: Encoder | None = None) -> None:
        self.discrete = spec.solo.action.kind == "Discrete"
        scope, size = Scope(config.seed, "actor"), action_codec(spec.solo.action).size
        encoder = shared or make_encoder(scope, Preprocessor(spec.solo.observation, config), config)
        head = MLP(
            scope, encoder.size, config.net_arch, size if self.discrete else 2 * size, config
        )
        self.blocks = scope.blocks
        super().__init__(spec, config, encoder, head, encoder.blocks | scope.blocks)
        self._draws = Draws(
            config.seed, "noise", 1 if self.discrete else size, uniform=self.discrete
        )

    def choose(self, inputs: Arrays, memory: Arrays, tick: int, explore: bool) -> Decision:
        output = self.output(inputs)
        if self.discrete:
            if explore:  # score the actions so that the one whose share holds the draw wins
                shares = np.exp(output - output.max(axis=1, keepdims=True)).cumsum(axis=1)
                output = shares >= shares[:, -1:] * (self._draws.at(tick, len(output)) + 1) / 2
            return self.decide(self.actions.nearest(output), memory)
        mean, log_std = output[:, : self.actions.size], output[:, self.actions.size :]
        if explore:
            spread = np.exp(np.minimum(np.maximum(log_std, LOG_STD_RANGE[0]), LOG_STD_RANGE[1]))
            mean = mean + spread * self._draws.at(tick, len(output))
        return self.decide(np.tanh(mean), memory)
