"""CommonPower's configs for Stable-Baselines3, and what they mean in the library's settings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import field_validator

from tfddpg.agents.settings.ported import PortedConfig
from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.device_names import DeviceName
from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.settings import setting, with_default

_RENAMED = {"activation_fn": "activation", "share_features_extractor": "share_encoder"}
_KEPT = ("log_std_init", "squash_output", "ortho_init", "n_critics")


def from_policy_kwargs(given: Any, kind: type[AlgorithmConfig]) -> dict[str, Any]:
    """Stable-Baselines3's `policy_kwargs` as settings of an algorithm."""
    if not isinstance(given, Mapping):
        raise InputError(
            f"policy_kwargs should be a dict, but is {brief(given)}. Text is never run as Python, "
            "so in a file write it as {net_arch: [256, 256], activation_fn: ReLU}."
        )
    names = {k: v for k, v in (_RENAMED | {k: k for k in _KEPT}).items() if v in kind.model_fields}
    settings: dict[str, Any] = {}
    for key, value in given.items():
        if key == "net_arch":
            settings |= _widths(value, "vf" if "n_epochs" in kind.model_fields else "qf")
        elif key == "activation_fn":
            name = getattr(value, "__name__", str(value)).lower()
            settings["activation"] = name.replace("leakyrelu", "leaky_relu")
        elif key in names:
            settings[names[key]] = value
        else:
            known = ["net_arch", *names]
            hint = _hint(str(key), known, kind)
            raise InputError(
                f"policy_kwargs takes {', '.join(known)} here, but has {brief(key)}.{hint}"
            )
    return settings


def _hint(key: str, known: list[str], kind: type[AlgorithmConfig]) -> str:
    if key.startswith("features_extractor"):
        return ' For an extractor, pass models={"encoder": ...}, or set features_dim for ours.'
    if key in kind.model_fields:
        return f" Set {key} by itself."
    return suggestion(key, known) or " Leave it out."


def _widths(net_arch: Any, critic: str) -> dict[str, Any]:
    if not isinstance(net_arch, Mapping):
        return {} if net_arch is None else {"net_arch": net_arch}
    if net_arch.keys() - {"pi", critic} or (critic == "qf" and len(net_arch) < 2):
        raise InputError(
            f"net_arch should be a list of widths, or a dict with pi and {critic}, but is "
            f"{brief(net_arch)}."
        )
    return {"net_arch": net_arch.get("pi", ()), "critic_net_arch": net_arch.get(critic, ())}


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
        settings = {"preset": "sb3", **dict(self)}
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
