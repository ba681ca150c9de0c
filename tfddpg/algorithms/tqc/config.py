"""TQC's settings."""

from collections.abc import Mapping
from typing import ClassVar, Self

from pydantic import model_validator

from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.core.settings import setting
from tfddpg.core.spec import EnvSpec
from tfddpg.ops.actions import require_bounded
from tfddpg.presets import with_presets


@with_presets("tqc")
class TQCConfig(SACConfig):
    """Settings for TQC (Kuznetsov et al. 2020), under SB3-Contrib's names."""

    n_critics: int = setting(2, "Critics, whose quantiles are pooled.", ge=1, le=64, fixed=True)
    n_quantiles: int = setting(
        25, "Quantiles of the return that each critic learns.", ge=1, le=256, fixed=True
    )
    top_quantiles_to_drop_per_net: int = setting(
        2,
        "A target leaves out n_critics times this many of the highest quantiles. More makes it "
        "more pessimistic.",
        ge=0,
    )

    title: ClassVar[str] = "TQC"
    lacks: ClassVar[Mapping[str, str]] = {
        "TQC's critics learn quantiles, and drop the highest": "critic_bins min_with_online "
        "min_after_ending"
    }

    @model_validator(mode="after")
    def _some_quantiles_remain(self) -> Self:
        if self.top_quantiles_to_drop_per_net >= self.n_quantiles:
            raise ValueError(
                f"top_quantiles_to_drop_per_net must be below n_quantiles={self.n_quantiles}, but "
                f"is {self.top_quantiles_to_drop_per_net}. Lower it."
            )
        return self

    def check(self, spec: EnvSpec, env_name: str) -> None:
        require_bounded(spec.solo.action, self.title, env_name)
        super().check(spec, env_name)
