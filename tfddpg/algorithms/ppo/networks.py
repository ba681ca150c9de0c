"""The layers that PPO's actor and critic each put on an encoder."""

from collections.abc import Mapping, Sequence

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.nn.gru import GRU
from tfddpg.nn.layers import MLP
from tfddpg.nn.weights import Param, Scope

ACTOR_GAIN, CRITIC_GAIN = 0.01, 1.0


def make_layers(
    scope: Scope,
    features: int,
    widths: Sequence[int],
    outputs: int,
    config: PPOConfig,
    gain: float,
    extra: Mapping[str, Param] | None = None,
) -> tuple[GRU | None, MLP]:
    """The GRU, behind one dense layer of its own width, if the config has one; and the head."""
    gru = None
    if config.recurrent:
        gru = GRU(scope / "gru", features, [config.gru_size], config.gru_size, config)
    inputs, output_gain = gru.size if gru else features, gain if config.ortho_init else None
    return gru, MLP(scope, inputs, widths, outputs, config, output_gain=output_gain, extra=extra)
