"""The settings that put a price on costs, and on actions that were overruled."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError
from tfddpg.core.records import COST_KEY
from tfddpg.core.settings import setting
from tfddpg.core.spec import EnvSpec


def _by_key(given: Any) -> Any:
    return {} if given is None else given if isinstance(given, Mapping) else {COST_KEY: given}


class SafetyConfig(AlgorithmConfig):
    """For every algorithm that learns values from the steps that it takes, without a search."""

    cost_limit: Annotated[
        dict[str, Annotated[float, Field(ge=0, strict=True)]], BeforeValidator(_by_key)
    ] = setting(
        {},
        'Keep the mean of each episode\'s total info["cost"] under this. cost_limit.KEY=... limits '
        "other keys.",
        fixed=True,
    )
    penalty_factor: float = setting(
        0.0,
        "Subtract from the reward this times the squared distance between an action and the one "
        "that was applied: the shield's, or the corrected_action in the agent's info.",
        ge=0,
        fixed=True,
    )

    @property
    def limits(self) -> Mapping[str, float]:
        return self.cost_limit

    def check(self, spec: EnvSpec, env_name: str) -> None:
        super().check(spec, env_name)
        if self.cost_limit and spec.turns:
            raise InputError(
                f"cost_limit needs agents who act at every step, but {env_name} is turn-based. "
                "Leave it out."
            )
