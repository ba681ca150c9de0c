"""The settings of the noise with which continuous actions explore."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from tfddpg.core.errors import InputError
from tfddpg.core.numbers import one_or_several
from tfddpg.core.settings import Schedule, Settings, setting
from tfddpg.core.spaces import Space


def _one_message(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\s*\d+,\d+\s*", value):
        raise ValueError(one_or_several(value.strip()))
    try:
        return validate(value.split(",") if isinstance(value, str) and "," in value else value)
    except ValidationError:
        raise ValueError(
            "input should be a number from 0, or a list of one for each action dimension"
        ) from None


_Sigma = Annotated[float, Field(ge=0)]
Sigmas = Annotated[_Sigma | tuple[_Sigma, ...], WrapValidator(_one_message)]


class NoiseSettings(Settings):
    """What DDPG, TD3 and MADDPG add to continuous actions."""

    noise_sigma: Sigmas = setting(
        0.2,
        "Standard deviation of each step's noise, on continuous actions scaled to [-1, 1]. A list "
        "gives each action dimension its own.",
    )
    noise_schedule: Schedule = setting(
        "constant", "A schedule that multiplies noise_sigma, in the form of lr_schedule."
    )

    def check_noise(self, dimensions: int, whose: str) -> None:
        """Refuse a list of the wrong length."""
        if isinstance(self.noise_sigma, tuple) and len(self.noise_sigma) != dimensions:
            raise InputError(
                f"noise_sigma needs a value for each of the {dimensions} continuous action "
                f"dimensions of {whose}, but has {len(self.noise_sigma)}: "
                f"{list(self.noise_sigma)}. Give {dimensions}, or one number for all."
            )


class SDESettings(Settings):
    """gSDE (Raffin et al. 2021), for PPO and SAC."""

    use_sde: bool = setting(
        False,
        "Explore with noise that is a function of the state (gSDE), and so is smooth over time.",
        fixed=True,
    )
    sde_sample_freq: int = setting(
        -1,
        "Steps after which gSDE draws a new noise matrix. With -1 it draws one for each rollout.",
        ge=-1,
    )
    log_std_init: float = setting(
        0.0, "The first log standard deviation of the noise on actions.", ge=-20, le=20, fixed=True
    )

    only_with: ClassVar[Mapping[str, str]] = {"use_sde=true": "sde_sample_freq"}

    def check_sde(self, space: Space, env_name: str) -> None:
        """Refuse gSDE where there is nothing for it to act on."""
        if self.use_sde and all(leaf.kind != "Box" for leaf in space.leaves.values()):
            raise InputError(
                f"use_sde adds noise to continuous actions (a Box), but {env_name} has {space}. "
                "Leave use_sde off: discrete actions explore by sampling."
            )
