"""TD3's settings. It has DDPG's presets."""

from typing import ClassVar

from tfddpg.algorithms.ddpg.config import DDPGConfig
from tfddpg.core.settings import setting


class TD3Config(DDPGConfig):
    """Settings for TD3 (Fujimoto et al. 2018)."""

    n_critics: int = setting(
        2, "Q functions, of which a target takes the lowest.", ge=1, le=64, fixed=True
    )
    policy_delay: int = setting(2, "Critic updates for each update of the actor and targets.", ge=1)
    target_policy_noise: float = setting(
        0.2, "Standard deviation of noise on target actions, scaled to [-1, 1].", ge=0
    )
    target_noise_clip: float = setting(0.5, "The most that this noise may be.", ge=0)

    title: ClassVar[str] = "TD3"

    @classmethod
    def weight_settings(cls) -> set[str]:
        return super().weight_settings() | {"n_critics"}
