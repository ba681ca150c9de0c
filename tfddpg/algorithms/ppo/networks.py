"""PPO's actor and critic. With `recurrent`, each has a GRU before its torso."""

from typing import Any, NamedTuple

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.core.spec import Group
from tfddpg.nn.weights import Param, constant
from tfddpg.ops.actions import BoxActions
from tfddpg.parts import Network, Preprocessor, action_size

ACTOR_GAIN, CRITIC_GAIN = 0.01, 1.0


class Networks(NamedTuple):
    """If they share an encoder, it is the actor's."""

    actor: Network
    critic: Network


def _options(config: PPOConfig, gain: float) -> dict[str, Any]:
    return {
        "shares_encoder": config.shares_encoder,
        "memory": config.gru_size if config.recurrent else 0,
        "output_gain": gain if config.ortho_init else None,
    }


def make_actor(group: Group, config: PPOConfig) -> Network:
    """Its head gives the means and then the logits. The log standard deviations are weights."""
    means = BoxActions(group.action).size

    def log_std(latent: int) -> dict[str, Param]:
        shape = (latent, means) if config.use_sde else (means,)
        return {"log_std": Param(shape, constant(config.log_std_init))} if means else {}

    preprocessor, outputs = Preprocessor.of(group, config), action_size(group.action)
    options = _options(config, ACTOR_GAIN)
    return Network("actor", preprocessor, config, outputs, extra=log_std, **options)


def make_critic(actor: Network, config: PPOConfig) -> Network:
    """V(s)."""
    encoder, options = (
        actor.encoder if config.shares_encoder else None,
        _options(config, CRITIC_GAIN),
    )
    return Network("critic", actor.preprocessor, config, 1, encoder=encoder, **options)
