"""The settings that scale rewards."""

from tfddpg.core.settings import Settings, setting


class RewardSettings(Settings):
    """For PPO, and for every algorithm that learns Q functions."""

    normalize_rewards: bool = setting(
        False,
        "Divide rewards by the running standard deviation of the discounted return, or by a tenth "
        "of the largest reward if that is more.",
        fixed=True,
    )

    @property
    def histogram_bins(self) -> int:
        """Those of a `Histogram` in which values are learnt, or 0."""
        return 0
