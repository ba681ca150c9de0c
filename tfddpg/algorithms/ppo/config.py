"""PPO's settings."""

from collections.abc import Mapping
from typing import ClassVar, Self

from pydantic import model_validator

from tfddpg.agents.settings.noise import SDESettings
from tfddpg.agents.settings.on_policy import (
    PolicyGradientConfig,
)
from tfddpg.core.errors import InputError, notice
from tfddpg.core.settings import Schedule, setting
from tfddpg.core.spec import EnvSpec
from tfddpg.ops.actions import require_boxes_bounded
from tfddpg.presets import with_presets

USUAL_SEQUENCE = 16


@with_presets("ppo")
class PPOConfig(SDESettings, PolicyGradientConfig):
    """Settings for PPO (Schulman et al. 2017). The defaults are Stable-Baselines3's."""

    clip_range_vf: float | None = setting(
        None, "Clip each value to within this of the value that it had in the rollout.", gt=0
    )
    normalize_advantage: bool = setting(True, "Standardise the advantages of each minibatch.")
    vf_coef: float = setting(0.5, "Weight of the value's squared error in the loss.", ge=0)
    max_grad_norm: float | None = setting(0.5, "Clip the whole gradient to this norm.", gt=0)
    target_kl: float | None = setting(
        None,
        "Stop the updates on a rollout once the approximate KL divergence exceeds 1.5 times this.",
        gt=0,
    )
    kl_ceiling: float | None = setting(
        None,
        "Lower the learning rate while policy/approx_kl is above this, and raise it again, up to "
        "its own value, while that is below.",
        gt=0,
        fixed=True,
    )
    clip_schedule: Schedule = setting(
        "constant",
        "A schedule that multiplies clip_range and clip_range_vf, in the form of lr_schedule.",
    )
    squash_output: bool = setting(
        False, "With use_sde, bring actions into bounds by tanh, not by clipping.", fixed=True
    )
    share_encoder: bool = setting(True, "One encoder serves the actor and the critic.", fixed=True)
    recurrent: bool = setting(
        False, "Give the actor and the critic a memory: a GRU each, before net_arch.", fixed=True
    )
    sequence_length: int | None = setting(
        None,
        "Consecutive steps that a GRU's gradient runs through. It must divide n_steps. By default, "
        f"the longest that does, up to {USUAL_SEQUENCE}.",
        ge=1,
    )
    critic_warmup_steps: int = setting(
        0,
        "The first steps, from which only the critic learns. A run gets some if init_from brings "
        "an actor and no critic.",
        ge=0,
    )
    log_barrier: bool = setting(
        False,
        "Let ent_coef weigh the KL divergence from uniform legal choices, in place of entropy. "
        "No choice's chance then dies out.",
    )
    magnet_coef: float = setting(
        0.0,
        "Weight of the KL divergence from the magnet, a slow copy of the actor.",
        ge=0,
        fixed=True,
    )
    magnet_rate: float = setting(
        0.08, "The share of the way to the actor that the magnet moves at each rollout.", gt=0, le=1
    )

    title: ClassVar[str] = "PPO"
    starts_from: ClassVar[tuple[str, ...]] = ("bc", "td3bc")
    default_env: ClassVar[str] = "CartPole-v1"
    only_with: ClassVar[Mapping[str, str]] = {
        "squash_output=false": "scale_actions",
        "discrete": "log_barrier magnet_coef",
        "magnet_coef!=0.0": "magnet_rate",
    }

    @property
    def steps_per_sequence(self) -> int:
        """`sequence_length`, with None worked out. It is 1 without a GRU."""
        most = min(USUAL_SEQUENCE, self.batch_size)
        usual = max(n for n in range(1, most + 1) if self.n_steps % n == 0)
        return (self.sequence_length or usual) if self.recurrent else 1

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.squash_output and not (self.use_sde or self.init_from):
            raise ValueError(
                "squash_output=true needs continuous actions and use_sde=true. Turn that on, or "
                "leave squash_output off and actions are clipped to their bounds."
            )
        return self

    def check(self, spec: EnvSpec, env_name: str) -> None:
        space, length = spec.solo.action, self.steps_per_sequence
        if self.n_steps % length or length > self.batch_size:
            raise InputError(
                f"sequence_length must divide n_steps={self.n_steps} and be at most batch_size="
                f"{self.batch_size}, but is {length}. Change one of them, or leave it out."
            )
        if self.recurrent and not self.sequence_length and length < min(4, self.n_steps):
            notice(
                f"the GRU's gradient will run through only {length} steps, since sequence_length "
                f"must divide n_steps={self.n_steps} and fit in batch_size={self.batch_size}."
            )
        if self.normalize_advantage and min(self.batch_size, self.rollout_size) == 1:
            raise InputError(
                "normalize_advantage needs minibatches of at least 2 steps, but batch_size is "
                f"{self.batch_size} and n_steps x num_envs is {self.rollout_size}. Raise whichever "
                "is 1, or set normalize_advantage=false."
            )
        if self.squash_output:
            require_boxes_bounded(space, "squash_output", env_name)
        self.check_sde(space, env_name)
        super().check(spec, env_name)
