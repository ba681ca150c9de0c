"""TD3+BC's settings."""

from collections.abc import Mapping
from typing import ClassVar

from tfddpg.agents.settings.offline import OfflineConfig
from tfddpg.algorithms.td3.config import TD3Config
from tfddpg.core.settings import setting, with_default
from tfddpg.presets import with_presets


@with_presets("td3bc")
class TD3BCConfig(OfflineConfig, TD3Config):
    """Settings for TD3+BC (Fujimoto & Gu 2021)."""

    learning_rate: float = with_default(TD3Config, "learning_rate", 3e-4)
    layer_norm: bool = with_default(TD3Config, "layer_norm", False)
    n_steps: int = with_default(TD3Config, "n_steps", 1)
    saturation_penalty: float = with_default(TD3Config, "saturation_penalty", 0.0)
    alpha: float = setting(
        2.5, "The weight of Q, in units of its mean size, beside cloning. 0 only clones.", ge=0
    )

    title: ClassVar[str] = "TD3+BC"
    action_spaces: ClassVar[tuple[str, ...] | None] = "Box", "Dict", "Tuple"
    lacks: ClassVar[Mapping[str, str]] = {
        "TD3+BC does not explore": "noise noise_sigma noise_schedule noise_theta"
    }
