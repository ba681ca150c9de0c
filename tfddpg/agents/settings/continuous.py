"""What the actor-critic algorithms for continuous actions share."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import field_validator

from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.core.settings import Settings, setting
from tfddpg.presets import with_presets


@with_presets("continuous")
class ContinuousControlConfig(OffPolicyConfig):
    """An actor and its critics for one agent."""

    critic_warmup: int = setting(
        0,
        "The first updates, in which the actor stays as it is. A run gets some if init_from brings "
        "an actor and no critic.",
        ge=0,
    )
    critic_bins: int = setting(
        0,
        "A critic learns each value as a distribution over this many bins, and rewards are scaled "
        "so that all returns so far fit into them. With 0 it learns one number, by squared error.",
        ge=0,
        le=1024,
        fixed=True,
    )
    balance_action: bool = setting(
        False,
        "A critic scales a continuous action by the root of its other inputs' number over its "
        "own, so that many sensors do not drown it.",
        fixed=True,
    )
    min_with_online: bool = setting(
        False,
        "A target takes the lower value of the target critic and the trained one. That curbs "
        "overestimation without a second critic to train.",
    )
    min_after_ending: bool = setting(
        False,
        "That begins only once an episode has truly ended. Where nothing can fall or fail, "
        "overestimation does less harm than caution does.",
        fixed=True,
    )
    noise_hold: int = setting(
        1,
        "Exploration noise is a sum of equal parts that are held for 1, 2, 4 and up to this many "
        "steps, which is pink noise. With 1, each step's is independent.",
        ge=1,
        le=2**12,
    )
    warmup: Literal["uniform", "noise", "policy"] = setting(  # type: ignore[assignment]
        "uniform",
        "How actions are chosen before learning_starts: uniformly at random, by noise of half the "
        "actions' reach that is held as noise_hold says, or by the policy with its exploration.",
    )

    only_with: ClassVar[Mapping[str, str]] = {
        "critic_bins=0": "normalize_rewards",
        "min_with_online=true": "min_after_ending",
    }
    starts_from: ClassVar[tuple[str, ...]] = ("bc", "td3bc")
    takes_critics: ClassVar[bool] = True

    @field_validator("critic_bins")
    @classmethod
    def _spans_a_range(cls, bins: int) -> int:
        if 0 < bins < 11:
            raise ValueError("input should be 0, or at least 11, since fewer cannot hold a value")
        return bins

    @property
    def histogram_bins(self) -> int:
        return 0 if "critic_bins" in self.lacking_settings() else self.critic_bins

    @property
    def largest_scaled_return(self) -> float:
        return 4.0 if self.histogram_bins else 0.0  # bins reach 5, which leaves room for better


class TwinSettings(Settings):
    """The defaults are those of Fujimoto et al. (2018)."""

    n_critics: int = setting(
        2, "Q functions per agent, of which a target takes the lowest.", ge=1, le=64, fixed=True
    )
    policy_delay: int = setting(2, "Critic updates for each update of actors and targets.", ge=1)
    target_policy_noise: float = setting(
        0.2, "Standard deviation of noise on continuous target actions, scaled to [-1, 1].", ge=0
    )
    target_noise_clip: float = setting(
        0.5, "The noise on target actions is clipped to plus or minus this.", ge=0
    )

    only_with: ClassVar[Mapping[str, str]] = {"target_policy_noise!=0.0": "target_noise_clip"}
