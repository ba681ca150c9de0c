"""The settings of every algorithm that learns Q functions from a replay."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.algorithms.shared.replay_config import ReplayConfig
from tfddpg.core.settings import Schedule, setting
from tfddpg.core.spec import EnvSpec


class OffPolicyConfig(ReplayConfig):
    """The critics, and what they are given."""

    critic_learning_rate: float | None = setting(
        None, "Adam's step size for the critic, if it differs from learning_rate.", gt=0
    )
    lr_schedule: Schedule = setting(
        "constant",
        "A factor on the learning rates: constant, linear (from 1 to 0 over the run), or [step, "
        "factor] points joined by straight lines.",
    )
    normalize_rewards: bool = setting(
        False, "Divide rewards by the running spread of the discounted return.", fixed=True
    )
    random_shift: int = setting(
        0, "Shift each sampled image by up to this many pixels, as augmentation.", ge=0, le=1024
    )
    share_encoder: bool = setting(
        True, "One encoder, trained by the critic, serves the actor too.", fixed=True
    )
    critic_weight_decay: float = setting(
        0.0, "Adds this times half the sum of squared parameters to the critic's loss.", ge=0
    )

    image_preset: ClassVar[Mapping[str, Any]] = {
        "batch_size": 32,
        "buffer_size": 100_000,
        "learning_rate": 3e-4,
        "tau": 0.01,
        "features_dim": 64,
        "log_every": 250,
    }

    def sb3_preset(self) -> dict[str, Any]:
        return super().sb3_preset() | {"share_encoder": False}

    @classmethod
    def weight_settings(cls) -> set[str]:
        return super().weight_settings() | {"share_encoder", "normalize_rewards"}

    def idle(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        idle = super().idle(spec, has_images, has_vector)
        if not has_images:
            idle["random_shift"] = idle["crop"]
        if not has_images and not self.encoder:
            idle["share_encoder"] = idle["crop"]
        return idle
