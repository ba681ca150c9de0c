"""The settings that scale rewards."""

from collections.abc import Mapping
from typing import ClassVar

from tfddpg.core.settings import Settings, setting


class RewardSettings(Settings):
    """For PPO, and for every algorithm that learns Q functions."""

    normalize_rewards: bool = setting(
        False,
        "Divide rewards by the running standard deviation of the discounted return, or by a tenth "
        "of the largest reward if that is more.",
        fixed=True,
    )
    clip_normalized_rewards: bool = setting(
        False,
        "Divide by that deviation alone, and clip to 10, as Stable-Baselines3 does. A rare, large "
        "reward then counts for less than it is.",
        fixed=True,
    )

    only_with: ClassVar[Mapping[str, str]] = {"normalize_rewards=true": "clip_normalized_rewards"}
