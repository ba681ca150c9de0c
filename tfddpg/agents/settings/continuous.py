"""What the actor-critic algorithms for continuous actions share."""

from collections.abc import Mapping
from typing import ClassVar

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

    starts_from: ClassVar[tuple[str, ...]] = ("bc", "td3bc")
    takes_critics: ClassVar[bool] = True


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
