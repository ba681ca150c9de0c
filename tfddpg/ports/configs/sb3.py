"""CommonPower's configs for Stable-Baselines3, and what they mean in the library's settings."""

from typing import Any, ClassVar, Literal

from pydantic import field_validator

from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.device_names import DeviceName
from tfddpg.core.settings import setting, with_default
from tfddpg.ports.configs.base import PortedConfig
from tfddpg.ports.configs.policy_kwargs import from_policy_kwargs


def _like(kind: type[AlgorithmConfig], name: str) -> Any:
    return with_default(kind, name, kind.model_fields[name].default)


class SB3AlgorithmBaseConfig(PortedConfig):
    """The fields that PPO and SAC share."""

    _kind: ClassVar[type[AlgorithmConfig] | None] = None

    policy: Literal["MultiInputPolicy", "MlpPolicy", "CnnPolicy"] = with_default(
        PPOConfig, "policy", "MlpPolicy"
    )
    device: DeviceName = with_default(PPOConfig, "device", "cpu")
    batch_size: int = setting(12, "Steps per update.", ge=1)
    learning_rate: float = _like(PPOConfig, "learning_rate")

    def to_settings(self) -> dict[str, Any]:
        settings = {"preset": "ported", **dict(self)}
        if self._kind:
            settings |= from_policy_kwargs(settings.pop("policy_kwargs") or {}, self._kind)
        return settings


class SB3PPOConfig(SB3AlgorithmBaseConfig):
    """PPO over days of 24 steps."""

    algorithm: ClassVar[str | None] = "ppo"
    _kind: ClassVar[type[AlgorithmConfig] | None] = PPOConfig

    n_steps: int = with_default(PPOConfig, "n_steps", 24)
    policy_kwargs: dict[str, Any] | None = setting(
        {"net_arch": {"pi": [64, 64], "vf": [64, 64]}, "log_std_init": 0, "squash_output": False},
        "The networks.",
    )
    use_sde: bool = _like(PPOConfig, "use_sde")
    sde_sample_freq: int = _like(PPOConfig, "sde_sample_freq")
    n_epochs: int = _like(PPOConfig, "n_epochs")
    gamma: float = _like(PPOConfig, "gamma")
    gae_lambda: float = _like(PPOConfig, "gae_lambda")
    clip_range: float = _like(PPOConfig, "clip_range")
    clip_range_vf: float | None = _like(PPOConfig, "clip_range_vf")
    ent_coef: float = _like(PPOConfig, "ent_coef")
    vf_coef: float = _like(PPOConfig, "vf_coef")
    max_grad_norm: float | None = _like(PPOConfig, "max_grad_norm")
    normalize_advantage: bool = _like(PPOConfig, "normalize_advantage")


class SB3SACConfig(SB3AlgorithmBaseConfig):
    """SAC over days of 24 steps."""

    algorithm: ClassVar[str | None] = "sac"
    _kind: ClassVar[type[AlgorithmConfig] | None] = SACConfig

    train_freq: int = with_default(SACConfig, "train_freq", 24)
    policy_kwargs: dict[str, Any] | None = setting(
        {"net_arch": {"pi": [64, 64], "qf": [64, 64]}}, "The networks."
    )
    buffer_size: int = _like(SACConfig, "buffer_size")
    learning_starts: int = with_default(SACConfig, "learning_starts", 100)
    tau: float = _like(SACConfig, "tau")
    gamma: float = _like(SACConfig, "gamma")
    gradient_steps: int = with_default(SACConfig, "gradient_steps", 1)
    target_update_interval: int = _like(SACConfig, "target_update_interval")
    use_sde: bool = _like(SACConfig, "use_sde")
    use_sde_at_warmup: bool = _like(SACConfig, "use_sde_at_warmup")
    sde_sample_freq: int = _like(SACConfig, "sde_sample_freq")

    @field_validator("train_freq", mode="before")
    @classmethod
    def _in_steps(cls, value: Any) -> Any:
        if isinstance(value, tuple | list) and len(value) == 2:
            if value[1] != "step":
                raise ValueError("input should count steps, so give the length of an episode")
            return value[0]
        return value
