"""The settings of behaviour cloning."""

from collections.abc import Mapping
from typing import ClassVar

from tfddpg.agents.settings.offline import OfflineConfig
from tfddpg.core.settings import setting, with_default
from tfddpg.presets import with_presets


@with_presets("bc")
class BCConfig(OfflineConfig):
    """Settings for behaviour cloning."""

    steps: int | None = with_default(OfflineConfig, "steps", 20_000)
    squash_output: bool = setting(
        True,
        "Bring actions into finite bounds by tanh, and not by clipping, as the actors do that can "
        "go on from this one.",
        fixed=True,
    )

    title: ClassVar[str] = "BC"
    default_env: ClassVar[str] = "Pendulum-v1"
    needs_rewards: ClassVar[bool] = False
    lacks: ClassVar[Mapping[str, str]] = {
        "behaviour cloning has no critic": "gamma first_gamma gamma_warmup tau n_steps "
        "normalize_rewards share_encoder critic_net_arch critic_learning_rate critic_weight_decay "
        "critic_encoder critic_torso critic_head"
    }
