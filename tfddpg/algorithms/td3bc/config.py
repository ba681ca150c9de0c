"""TD3+BC's settings."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.offline import OfflineConfig
from tfddpg.algorithms.td3.config import TD3Config
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.settings import setting, with_default
from tfddpg.core.spec import EnvSpec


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
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    #: The paper's settings need a million updates. These carry values further in each.
    vector_preset: ClassVar[Mapping[str, Any]] = {
        "steps": 20_000,
        "net_arch": (128, 128),
        "layer_norm": True,
        "learning_rate": 1e-3,
        "lr_schedule": "linear",
        "gamma": 0.997,
        "n_steps": 5,
        "tau": 0.05,
        "target_policy_noise": 0.05,
    }
    search_space: ClassVar[Mapping[str, Any]] = {
        **AlgorithmConfig.search_space,
        "alpha": {"low": 0.1, "high": 10.0, "log": True},
    }

    def unused_settings(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        unused = super().unused_settings(spec, has_images, has_vector)
        noise = ["noise", "noise_sigma", "noise_schedule", "noise_theta"]
        return unused | dict.fromkeys(noise, "TD3+BC does not explore")
