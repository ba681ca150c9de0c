"""TD3's settings."""

from typing import ClassVar

from tfddpg.agents.settings.continuous import TwinSettings
from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.presets import with_presets


@with_presets("td3")
class TD3Config(TwinSettings, DDPGConfig):
    """Settings for TD3 (Fujimoto et al. 2018)."""

    title: ClassVar[str] = "TD3"
