"""The settings that scale rewards."""

from tfddpg.core.settings import Settings, setting
from tfddpg.presets import with_presets


@with_presets("units")
class RewardSettings(Settings):
    """For every algorithm that learns values from rewards of any size."""

    normalize_rewards: bool = setting(
        False,
        "Divide rewards by the running standard deviation of the discounted return, or by a tenth "
        "of the largest reward if that is more. MuZero scales them so that returns fit its bins.",
        fixed=True,
    )

    @property
    def histogram_bins(self) -> int:
        """Those of a `Histogram` in which values are learnt, or 0."""
        return 0

    @property
    def largest_scaled_return(self) -> float:
        """Where values are learnt in bins, the size to which returns are scaled. Otherwise 0."""
        return 0.0
