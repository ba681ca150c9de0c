"""DDPG's settings and presets."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from tfddpg.agents.settings import fast
from tfddpg.agents.settings.noise import NoiseSettings
from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.agents.settings.pixel import CAR_RACING, PixelConfig
from tfddpg.core.settings import setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import BoxActions, require_bounded


class DDPGConfig(NoiseSettings, PixelConfig):
    """Settings for DDPG (Lillicrap et al. 2016)."""

    layer_norm: bool = with_default(OffPolicyConfig, "layer_norm", True)
    n_steps: int = with_default(OffPolicyConfig, "n_steps", 3)
    noise: Literal["gaussian", "ou"] = setting(
        "gaussian",
        "Exploration noise: independent at each step, or Ornstein-Uhlenbeck, which drifts.",
        fixed=True,
    )
    noise_theta: float = setting(
        0.15, "Share of Ornstein-Uhlenbeck noise that decays at each step.", ge=0, le=1
    )
    saturation_penalty: float = setting(
        0.1,
        "Weight of a loss on the actor's output beyond 2.5 before tanh. Without it an actor can "
        "stick at an action bound, where it gets no gradient.",
        ge=0,
    )

    action_penalty: float = setting(
        0.0,
        "Weight of a loss on the actor's squared action, measured from the task's 0 as a share of "
        "the largest action. It changes no reward. The actor steers and accelerates more gently.",
        ge=0,
    )

    title: ClassVar[str] = "DDPG"
    default_env: ClassVar[str] = "Pendulum-v1"
    search_space: ClassVar[Mapping[str, Any]] = {
        **PixelConfig.search_space,
        "noise_sigma": {"low": 0.05, "high": 0.5},
    }
    image_preset: ClassVar[Mapping[str, Any]] = {
        **PixelConfig.image_preset,
        "noise_sigma": 0.3,
        "noise_schedule": ((20_000, 1.0), (60_000, 0.4)),
    }
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "Pendulum-v1": {
            "steps": 20_000,
            "net_arch": (64, 64),
            "batch_size": 128,
            "gamma": 0.98,
            "layer_norm": False,
            "eval_every": 2_000,
        },
        "MountainCarContinuous-v0": {
            "steps": 30_000,
            "net_arch": (64, 64),
            "batch_size": 128,
            "n_steps": 5,
            "layer_norm": False,
            "noise": "ou",
            "noise_sigma": 0.5,
            "warmup": "policy",
            "learning_starts": 5_000,
            "normalize_observations": True,
        },
        "CarRacing-v3": CAR_RACING
        | {
            "action_penalty": 0.2,  # without it the car swerves at full throttle, and spins
            "noise_sigma": (0.25, 0.4, 0.15),  # noise on the brake slows only the training laps
            "noise_schedule": ((8_000, 1.0), (25_000, 0.4), (50_000, 0.25)),
            "lr_schedule": ((15_000, 1.0), (35_000, 0.3), (60_000, 0.1)),
        },
        "PixelReach-v0": {
            "steps": 2_500,
            "gamma": 0.8,
            "n_steps": 1,
            "noise_sigma": 0.3,
            "random_shift": 0,  # where the disc is in the image is the whole of the task
            "eval_every": 500,
        },
    }

    probe_preset: ClassVar[Mapping[str, Any]] = {
        **OffPolicyConfig.probe_preset,
        "layer_norm": False,
    }

    def fast_preset(self, spec: EnvSpec, envs: int | None) -> dict[str, Any]:
        return fast.deterministic(self, envs)

    def sb3_preset(self) -> dict[str, Any]:
        return super().sb3_preset() | {
            "net_arch": (256, 256) if self.policy == "CnnPolicy" else (400, 300),
            "layer_norm": False,
            "output_init": None,
            "n_steps": 1,
            "learning_starts": 100,
            "gradient_steps": 1,
            "noise_sigma": 0.0,
            "saturation_penalty": 0.0,
        }

    def check(self, spec: EnvSpec, env_name: str) -> None:
        require_bounded(spec.solo.action, self.title, env_name)
        actions = BoxActions(spec.solo.action).size
        self.check_noise(actions, env_name)
        self.check_replay(Preprocessor(spec.solo.observation, self), actions)
        super().check(spec, env_name)

    def unused_settings(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        unused = super().unused_settings(spec, has_images, has_vector)
        if self.noise != "ou":
            unused["noise_theta"] = "it belongs to noise=ou"
        return unused
