"""The settings of every algorithm that learns Q functions from a replay."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.agents.settings.actor_critic import ActorCriticConfig
from tfddpg.agents.settings.footprint import (
    actors_and_critics,
    require_steps_fit,
    require_update_fits,
    total,
)
from tfddpg.agents.settings.replay import ReplayConfig
from tfddpg.core.settings import Schedule, setting
from tfddpg.core.spec import EnvSpec


class OffPolicyConfig(ReplayConfig, ActorCriticConfig):
    """The critics, and what they are given."""

    critic_learning_rate: float | None = setting(
        None, "Adam's step size for the critic, if it differs from learning_rate.", gt=0
    )
    lr_schedule: Schedule = setting(
        "constant",
        "A factor on the learning rates: constant, linear (from 1 to 0 over the run), or [step, "
        "factor] points joined by straight lines.",
    )
    n_step_recency: float | None = setting(
        None,
        "Shorten the n-step returns of old transitions, which another policy collected. A return "
        "takes a k-th further step only if its transition is among the newest n_step_recency / k "
        "of the run's steps.",
        gt=0,
    )
    sample_recency: float = setting(
        1.0,
        "Sample newer transitions more often. A sample's age, as a share of the replay, is a "
        "uniform number to this power. At 2, half of each batch comes from the newest quarter.",
        ge=1,
        le=100,
    )
    skips_padding: ClassVar[bool] = True

    normalize_rewards: bool = setting(
        False,
        "Divide rewards by the running standard deviation of the discounted return.",
        fixed=True,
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

    search_space: ClassVar[Mapping[str, Any]] = {
        **ReplayConfig.search_space,
        "tau": {"low": 0.002, "high": 0.05, "log": True},
        "n_steps": [1, 3, 5],
    }
    image_preset: ClassVar[Mapping[str, Any]] = {
        "batch_size": 32,
        "buffer_size": 100_000,
        "learning_rate": 3e-4,
        "tau": 0.01,
        "features_dim": 64,
        "log_every": 250,
    }

    def check(self, spec: EnvSpec, env_name: str) -> None:
        super().check(spec, env_name)
        require_update_fits(total(*actors_and_critics(self, spec)), self.batch_size)
        require_steps_fit(self, spec)

    def sb3_preset(self) -> dict[str, Any]:
        return super().sb3_preset() | {"share_encoder": False}

    @classmethod
    def weight_settings(cls) -> set[str]:
        return super().weight_settings() | {"share_encoder", "normalize_rewards"}

    def unused_settings(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        unused = super().unused_settings(spec, has_images, has_vector)
        if not has_images:
            unused["random_shift"] = unused["crop"]
        if self.n_steps == 1:
            unused["n_step_recency"] = "n_steps is 1"
        if self.prioritized_replay:
            unused["sample_recency"] = "prioritized_replay decides what is sampled"
        return unused
