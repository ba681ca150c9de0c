"""TD3's settings. It has DDPG's presets, and one more."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.twin import TwinSettings
from tfddpg.algorithms.ddpg.config import DDPGConfig


class TD3Config(TwinSettings, DDPGConfig):
    """Settings for TD3 (Fujimoto et al. 2018)."""

    title: ClassVar[str] = "TD3"
    starts_from: ClassVar[tuple[str, ...]] = ("td3bc",)
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        **DDPGConfig.presets,
        "LunarLanderContinuous-v3": {
            "steps": 300_000,
            "num_envs": 8,
            "train_freq": 4,
            "gradient_steps": 16,
            "net_arch": (128, 128),
            "batch_size": 128,
            "tau": 0.01,
            "gamma": 0.995,  # with a shorter horizon it hovers, and never finds out about landing
            "n_steps": 5,
            "layer_norm": False,
            "normalize_observations": True,
            "learning_starts": 10_000,
            "eval_every": 50_000,
        },
    }

    @classmethod
    def weight_settings(cls) -> set[str]:
        return super().weight_settings() | {"n_critics"}
